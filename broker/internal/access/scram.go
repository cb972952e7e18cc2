package access

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"strings"
)

// This is the server's side of RFC 5802. The Go libraries for it refuse librdkafka before 2.6.1, which
// repeats its own nonce in front of the server's.

const scramIterations = 4096

var (
	clientFirst = regexp.MustCompile(`^([ny],(?:a=([^,]+))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$`)
	clientFinal = regexp.MustCompile(`^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$`)
	unescape    = strings.NewReplacer("=2C", ",", "=3D", "=")

	errMalformedSCRAM = errors.New("the SCRAM message is malformed")
)

type scramMechanism struct {
	hash      func() hash.Hash
	passwords map[string]string
	// saltKey makes a steady salt for every name, so that replies do not show which users exist.
	saltKey []byte
}

func newSCRAM(name string, passwords map[string]string) *scramMechanism {
	m := &scramMechanism{hash: sha256.New, passwords: passwords, saltKey: []byte(rand.Text())}
	if strings.HasSuffix(name, "512") {
		m.hash = sha512.New
	}
	return m
}

func (m *scramMechanism) mac(key []byte, message string) []byte {
	h := hmac.New(m.hash, key)
	h.Write([]byte(message))
	return h.Sum(nil)
}

func (m *scramMechanism) salt(user string) []byte { return m.mac(m.saltKey, user)[:16] }

type scramExchange struct {
	*scramMechanism
	header, user       string
	clientNonce, nonce string
	transcript         string
}

func (e *scramExchange) Step(message []byte) (reply []byte, done bool, err error) {
	if e.transcript == "" {
		reply, err = e.challenge(string(message))
		return reply, false, err
	}
	reply, err = e.verify(string(message))
	return reply, err == nil, err
}

func (e *scramExchange) challenge(message string) ([]byte, error) {
	match := clientFirst.FindStringSubmatch(message)
	if match == nil {
		return nil, errMalformedSCRAM
	}
	actAs, bare, user := match[2], match[3], match[4]
	if actAs != "" && actAs != user {
		return nil, errDenied
	}
	e.header, e.user, e.clientNonce = match[1], unescape.Replace(user), match[5]
	e.nonce = e.clientNonce + rand.Text()
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(e.salt(e.user)), scramIterations)
	e.transcript = bare + "," + reply
	return []byte(reply), nil
}

func (e *scramExchange) verify(message string) ([]byte, error) {
	match := clientFinal.FindStringSubmatch(message)
	if match == nil {
		return nil, errMalformedSCRAM
	}
	signed, binding, nonce := e.transcript+","+match[1], match[2], match[3]
	proof, err := base64.StdEncoding.DecodeString(match[4])
	if err != nil || binding != base64.StdEncoding.EncodeToString([]byte(e.header)) || nonce != e.nonce && nonce != e.clientNonce+e.nonce {
		return nil, errMalformedSCRAM
	}
	password, known := e.passwords[e.user]
	salted, err := pbkdf2.Key(e.hash, password, e.salt(e.user), scramIterations, e.hash().Size())
	if err != nil {
		return nil, err
	}
	clientKey, stored := e.mac(salted, "Client Key"), e.hash()
	stored.Write(clientKey)
	subtle.XORBytes(clientKey, clientKey, e.mac(stored.Sum(nil), signed))
	if !hmac.Equal(proof, clientKey) || !known {
		return nil, errDenied
	}
	return []byte("v=" + base64.StdEncoding.EncodeToString(e.mac(e.mac(salted, "Server Key"), signed))), nil
}
