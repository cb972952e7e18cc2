package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	headStart    = 500 * time.Millisecond // of one address over the next
	probeTimeout = 3 * time.Second        // for asking a broker why it refused
)

// Connect returns a client that has reached the cluster and logged in, or an
// error that is already explained. The context bounds only the check. It does
// not wait for a broker that is down, and one broker that answers is enough.
func (s *Settings) Connect(ctx context.Context, extra ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(s.Options(), extra...)...)
	if err != nil {
		return nil, err
	}
	if err := s.check(ctx, client); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

func (s *Settings) check(ctx context.Context, client *kgo.Client) error {
	seeds := client.SeedBrokers()
	identities := make([]Identity, len(seeds))
	winner, err := firstToSucceed(ctx, len(seeds), func(ctx context.Context, i int) *explained {
		var err error
		if identities[i], err = identify(ctx, seeds[i]); err != nil {
			return s.diagnose(ctx, s.seeds[i], err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	seed, identity := s.seeds[winner], identities[winner]
	if err := s.CheckID(identity.ID); err != nil {
		return fmt.Errorf("%s: %w", seed, err)
	}
	if mixed := s.compareSeeds(ctx, client, identity, seed, headStart); mixed != nil && s.clusterID != "" {
		return mixed
	} else if mixed != nil && s.warn != nil {
		s.warnedOfMix.Do(func() { s.warn(mixed.Error()) })
	}
	return s.checkAdvertised(ctx, seed, identity.Advertised)
}

// checkAdvertised catches the usual mistake with containers and tunnels: the
// bootstrap address works, but all later requests go to addresses that do not.
func (s *Settings) checkAdvertised(ctx context.Context, seed string, advertised []string) error {
	if len(advertised) == 0 || slices.Contains(advertised, seed) {
		return nil
	}
	_, err := firstToSucceed(ctx, len(advertised), func(ctx context.Context, i int) *explained {
		conn, err := s.dial(ctx, "tcp", advertised[i])
		if err != nil {
			return s.explainCheck(advertised[i], err)
		}
		conn.Close()
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s answers, but no address that the cluster advertises does (see the brokers' advertised.listeners): %w", seed, err)
	}
	return nil
}

// firstToSucceed makes the tries in order, starting the next when one fails or
// is slow. A refused login ends them all, so as not to lock an account.
func firstToSucceed(ctx context.Context, n int, try func(context.Context, int) *explained) (winner int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failures := make([]*explained, n)
	finished := make(chan int, n)
	for started, failed := 0, 0; failed < n; {
		var slow <-chan time.Time
		if i := started; i < n {
			go func() {
				failures[i] = try(ctx, i)
				finished <- i
			}()
			started, slow = i+1, time.After(headStart)
		}
		select {
		case <-slow:
		case i := <-finished:
			if failures[i] == nil {
				return i, nil
			}
			if errors.Is(failures[i], kerr.SaslAuthenticationFailed) {
				return 0, failures[i]
			}
			failed++
		}
	}
	// The connection that got furthest says most.
	telling := slices.MaxFunc(failures, func(a, b *explained) int { return cmp.Compare(a.stage, b.stage) })
	if n > 1 {
		return 0, fmt.Errorf("%w (all %d addresses failed)", telling, n)
	}
	return 0, telling
}

// diagnose explains a failure, asking the broker where that replaces a guess.
// It sends no credentials.
func (s *Settings) diagnose(ctx context.Context, address string, err error) *explained {
	e := s.explainCheck(address, err)
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch {
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		if enabled := s.enabledMechanisms(ctx, address); len(enabled) > 0 {
			e.text += "; it offers " + oneLine(strings.Join(enabled, ", "))
		}
	case s.tls == nil && e.stage == greeting && speaksTLS(ctx, address):
		e.text = address + " expects TLS; set security.protocol to SSL or SASL_SSL"
	case e.stage == handshaking && (isTLSAlert(e) || isClosed(e)):
		if suite := rsaKeyExchangeOnly(ctx, address); suite != "" {
			e.text = address + " offers only RSA key exchange, which has no forward secrecy; " +
				"enable an ECDHE suite there, or allow it with ssl.cipher.suites=" + suite
		}
	}
	return e
}

func (s *Settings) enabledMechanisms(ctx context.Context, address string) []string {
	client, err := kgo.NewClient(append(s.anonymousOptions(), kgo.SeedBrokers(address))...)
	if err != nil {
		return nil
	}
	defer client.Close()
	resp, err := (&kmsg.SASLHandshakeRequest{Mechanism: s.login.Name()}).RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return nil
	}
	return resp.SupportedMechanisms
}

// probeTLS starts a handshake, trusts nothing, and stops once it is shown a certificate.
// It returns the suite that the server chose, or 0.
func probeTLS(ctx context.Context, address string, suites ...uint16) (chosen uint16, err error) {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, CipherSuites: suites, VerifyConnection: func(state tls.ConnectionState) error {
		chosen = state.CipherSuite
		return errors.New("a certificate was shown")
	}}}
	_, err = dialer.DialContext(ctx, "tcp", address)
	return chosen, err
}

// speaksTLS takes a refusal in TLS's own terms for a yes.
func speaksTLS(ctx context.Context, address string) bool {
	chosen, err := probeTLS(ctx, address)
	return chosen != 0 || isTLSAlert(err)
}

// rsaKeyExchangeOnly names a suite of a server that takes none of Go's usual ones, but one of these.
func rsaKeyExchangeOnly(ctx context.Context, address string) string {
	if usual, _ := probeTLS(ctx, address); usual != 0 {
		return ""
	}
	chosen, _ := probeTLS(ctx, address, tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_RSA_WITH_AES_128_GCM_SHA256,
		tls.TLS_RSA_WITH_AES_256_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA256)
	if chosen == 0 {
		return ""
	}
	return tls.CipherSuiteName(chosen)
}
