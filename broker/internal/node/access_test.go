package node_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/tidemark/broker/internal/disk/memdisk"
)

const (
	stores = "../../../internal/kafkaconf/keystore/testdata/"
	users  = `listener.name.sasl_plaintext.plain.sasl.jaas.config=a.PlainLoginModule required user_alice="pa,ss=1";`
)

func mechanisms(user, password string) []sasl.Mechanism {
	auth := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism(), auth.AsSha256Mechanism(), auth.AsSha512Mechanism()}
}

// logIn uses bare tokens if version is negative, and otherwise that version of SaslAuthenticate.
func (c *client) logIn(mechanism sasl.Mechanism, version int16) error {
	handshake := call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: min(version+1, 1), Mechanism: mechanism.Name()})
	if err := kerr.ErrorForCode(handshake.ErrorCode); err != nil {
		return err
	}
	session, token, err := mechanism.Authenticate(context.Background(), "")
	for done := false; !done && err == nil; {
		if version < 0 {
			_, err = c.conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
			noError(c.t, err)
			token, err = c.readFrame()
		} else {
			resp := call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: token})
			token, err = resp.SASLAuthBytes, kerr.ErrorForCode(resp.ErrorCode)
		}
		if err == nil {
			done, token, err = session.Challenge(token)
		}
	}
	return err
}

func TestEveryMechanismAtEveryVersion(t *testing.T) {
	r := start(t, "listeners=SASL_PLAINTEXT://127.0.0.1:0", users, "create.topics=t:1")
	for version := int16(-1); version <= 2; version++ {
		for _, mechanism := range mechanisms("alice", "pa,ss=1") {
			c := dial(t, r.addr())
			noError(t, c.logIn(mechanism, version))
			c.produce("t", r.batch("in"))
		}
		for _, mechanism := range append(mechanisms("alice", "wrong"), mechanisms("mallory", "pa,ss=1")...) {
			c := dial(t, r.addr())
			if err := c.logIn(mechanism, version); !errors.Is(err, kerr.SaslAuthenticationFailed) && (version >= 0 || err == nil) {
				t.Fatalf("%s with bad credentials: %v", mechanism.Name(), err)
			}
			c.wantClosed()
		}
	}
	if strings.Contains(r.log.String(), "pa,ss") {
		t.Fatalf("a password is in the log:\n%s", r.log.String())
	}
}

func TestNothingIsServedBeforeTheLogin(t *testing.T) {
	r := start(t, "listeners=SASL_PLAINTEXT://127.0.0.1:0", users, "sasl.enabled.mechanisms=SCRAM-SHA-256", "create.topics=t:1")
	wantCode(t, call[*kmsg.ApiVersionsResponse](r.client, kmsg.NewPtrApiVersionsRequest()).ErrorCode, nil)
	wantCode(t, call[*kmsg.SASLAuthenticateResponse](r.client, &kmsg.SASLAuthenticateRequest{}).ErrorCode, kerr.IllegalSaslState)
	wantCode(t, call[*kmsg.SASLHandshakeResponse](r.client, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}).ErrorCode, nil)
	r.send(produceRequest("t", r.batch("a").encode()))
	r.wantClosed()
	if err := dial(t, r.addr()).logIn(mechanisms("alice", "pa,ss=1")[0], 1); !errors.Is(err, kerr.UnsupportedSaslMechanism) {
		t.Fatalf("PLAIN is not enabled, and gave %v", err)
	}
}

func TestTLS(t *testing.T) {
	authority, err := os.ReadFile(stores + "ca.pem")
	noError(t, err)
	identity, err := tls.LoadX509KeyPair(stores+"client-chain.pem", stores+"client.key")
	noError(t, err)
	cfg := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	cfg.RootCAs.AppendCertsFromPEM(authority)
	r := start(t, "listeners=SSL://127.0.0.1:0,MUTUAL://127.0.0.1:0", "listener.security.protocol.map=MUTUAL:SSL", "create.topics=t:1",
		"ssl.keystore.location="+stores+"server.p12", "ssl.keystore.password=store-secret",
		"listener.name.mutual.ssl.client.auth=required", "ssl.truststore.location="+stores+"ca.pem")
	secure := func(listener int, identities ...tls.Certificate) *client {
		c, own := dial(t, r.node.Listeners[listener].Bind.String()), cfg.Clone()
		own.Certificates = identities
		c.conn = tls.Client(c.conn, own)
		return c
	}
	large := strings.Repeat("x", 100_000)
	secure(0).produce("t", r.batch(large))
	equal(t, "records", secure(1, identity).read("t", uncommitted), "0:"+large)
	secure(1).wantClosed()
}

func TestMistakesInAccessStopTheStart(t *testing.T) {
	for want, settings := range map[string][]string{
		"no user can log in":           {"listeners=SASL_PLAINTEXT://127.0.0.1:0"},
		"names GSSAPI":                 {"listeners=SASL_PLAINTEXT://127.0.0.1:0", users, "sasl.enabled.mechanisms=GSSAPI"},
		"set ssl.keystore.location":    {"listeners=SSL://127.0.0.1:0"},
		"set ssl.truststore.location":  {"listeners=SSL://127.0.0.1:0", "ssl.keystore.location=" + stores + "server.p12", "ssl.keystore.password=store-secret", "ssl.client.auth=required"},
		"authorizer.class.name is not": {"authorizer.class.name=x"},
	} {
		wantText(t, newRig(t, memdisk.New(), settings...).open(), want)
	}
}
