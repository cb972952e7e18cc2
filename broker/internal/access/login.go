// Package access decides who may use a listener: its TLS, and its SASL logins.
package access

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/broker/internal/settings"
)

const plain = "PLAIN"

var supported = []string{plain, "SCRAM-SHA-256", "SCRAM-SHA-512"}

// errDenied does not say whether the user exists.
var errDenied = errors.New("Authentication failed: invalid user name or password") //nolint:staticcheck // clients show it as Kafka's own sentence

// Login holds one listener's mechanisms and users.
type Login struct {
	Mechanisms []string
	passwords  map[string]string
	scram      map[string]*scramMechanism
}

// Exchange is one client's attempt to log in.
type Exchange interface {
	// Step takes the client's next message and returns the reply. Done means that the client is in.
	Step(message []byte) (reply []byte, done bool, err error)
}

// NewLogin reads a SASL listener's settings.
func NewLogin(l settings.Listener) (*Login, error) {
	login := &Login{Mechanisms: supported, passwords: l.Users, scram: map[string]*scramMechanism{}}
	if enabled, ok := l.Get("sasl.enabled.mechanisms"); ok {
		login.Mechanisms = settings.SplitList(strings.ToUpper(enabled))
	}
	if len(login.Mechanisms) == 0 {
		return nil, errors.New("sasl.enabled.mechanisms is empty")
	}
	if len(login.passwords) == 0 {
		return nil, fmt.Errorf(`no user can log in: set listener.name.%s.plain.sasl.jaas.config to `+
			`org.apache.kafka.common.security.plain.PlainLoginModule required user_NAME="PASSWORD"; `+
			`or put that in the KafkaServer section of a JAAS file, or set KAFKA_CLIENT_USERS and KAFKA_CLIENT_PASSWORDS`, strings.ToLower(l.Name))
	}
	for _, mechanism := range login.Mechanisms {
		if !slices.Contains(supported, mechanism) {
			return nil, fmt.Errorf("sasl.enabled.mechanisms names %s, and the broker has only %s", mechanism, strings.Join(supported, ", "))
		}
		if mechanism != plain {
			login.scram[mechanism] = newSCRAM(mechanism, login.passwords)
		}
	}
	return login, nil
}

// Begin starts an exchange, or returns nil if the mechanism is not enabled.
func (l *Login) Begin(mechanism string) Exchange {
	switch {
	case !slices.Contains(l.Mechanisms, mechanism):
		return nil
	case mechanism == plain:
		return plainExchange{l.passwords}
	}
	return &scramExchange{scramMechanism: l.scram[mechanism]}
}

// plainExchange is RFC 4616.
type plainExchange struct{ passwords map[string]string }

func (e plainExchange) Step(message []byte) (reply []byte, done bool, err error) {
	fields := bytes.Split(message, []byte{0})
	if len(fields) != 3 || len(fields[0]) > 0 && !bytes.Equal(fields[0], fields[1]) {
		return nil, false, errDenied
	}
	password, known := e.passwords[string(fields[1])]
	want, got := sha256.Sum256([]byte(password)), sha256.Sum256(fields[2])
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 || !known {
		return nil, false, errDenied
	}
	return nil, true, nil
}
