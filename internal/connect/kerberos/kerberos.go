// Package kerberos logs in by GSSAPI, from a keytab or a ticket cache, and keeps its
// ticket fresh. It runs no kinit, and writes no file.
package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"
)

// Settings say who logs in. With both sources, the cache is tried first.
type Settings struct {
	ConfigFile string // krb5.conf, or a list of such files
	Service    string
	// Principal may be empty, for that of the cache or the keytab's only one.
	Principal string

	UseCache, UseKeytab bool
	// TicketCache and Keytab default to those in krb5.conf, and then to the system's.
	TicketCache, Keytab string
}

// Login is a SASL mechanism. Its connections share one ticket-granting ticket.
type Login struct {
	Settings
	conf *config.Config

	mu      sync.Mutex
	current *grant
	renewal *time.Timer
}

// New reads the configuration, and the keytab if it is the only source. It does not touch the network.
func New(s Settings) (*Login, error) {
	p, err := readProfile(s.ConfigFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the Kerberos configuration: %w; KRB5_CONFIG names it", err)
	}
	l := &Login{Settings: s}
	if l.conf, err = p.forLibrary(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.ConfigFile, err)
	}
	l.TicketCache = cmp.Or(s.TicketCache, p.defaults["default_ccache_name"], "/tmp/krb5cc_%{uid}")
	l.Keytab = cmp.Or(s.Keytab, p.defaults["default_client_keytab_name"], p.defaults["default_keytab_name"], "/etc/krb5.keytab")
	if l.Principal != "" && !strings.Contains(l.Principal, "@") {
		if l.conf.LibDefaults.DefaultRealm == "" {
			return nil, fmt.Errorf("the principal names no realm, and %s has no default_realm", s.ConfigFile)
		}
		l.Principal += "@" + l.conf.LibDefaults.DefaultRealm
	}
	if !s.UseCache {
		_, err = l.keys()
	}
	return l, err
}

// Name implements sasl.Mechanism.
func (*Login) Name() string { return "GSSAPI" }

// Authenticate implements sasl.Mechanism. The library takes no context, so its work may outlast ctx.
func (l *Login) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	type outcome struct {
		session sasl.Session
		token   []byte
		err     error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		o.session, o.token, o.err = l.authenticate(ctx, strings.ToLower(address))
		done <- o
	}()
	select {
	case o := <-done:
		return o.session, o.token, o.err
	case <-ctx.Done():
		return nil, nil, errors.New("the KDC did not answer in time")
	}
}

func (l *Login) authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := cmp.Or(ctx.Err(), l.refresh()); err != nil {
		return nil, nil, err
	}
	mechanism := gssapi.Auth{Client: l.current.client, Service: l.Service}.AsMechanism()
	host, _, _ := net.SplitHostPort(address) // It has just been dialled.
	session, token, err := mechanism.Authenticate(ctx, host)
	if err != nil && net.ParseIP(host) != nil && strings.Contains(err.Error(), unknownService) {
		// Java's client asks for the name of an address, so services are seldom registered by one.
		if names, _ := net.DefaultResolver.LookupAddr(ctx, host); len(names) > 0 {
			host = strings.ToLower(strings.TrimSuffix(names[0], "."))
			session, token, err = mechanism.Authenticate(ctx, host)
		}
	}
	if err != nil {
		return nil, nil, explain(err, l.Service+"/"+host)
	}
	return session, token, nil
}

// refresh replaces a ticket that is due. While that fails, one that is still valid is kept.
func (l *Login) refresh() error {
	if l.current != nil && time.Now().Before(l.current.dueAt()) {
		return nil
	}
	fresh, err := l.obtain()
	if err != nil {
		if l.current != nil && time.Now().Before(l.current.EndTime) {
			return nil
		}
		return err
	}
	if l.current != nil {
		l.current.client.Destroy()
	}
	l.current = fresh
	l.scheduleRenewal()
	return nil
}

// obtain reads the files anew, since something else may have replaced them.
func (l *Login) obtain() (fresh *grant, err error) {
	if l.UseCache {
		if fresh, err = l.fromCache(); err == nil && (l.current == nil || fresh.EndTime.After(l.current.EndTime)) {
			return fresh, nil
		}
	}
	switch {
	case l.UseKeytab:
		return l.fromKeytab()
	case l.current != nil && l.current.renewable() && time.Now().Before(l.current.EndTime):
		return l.current.renew()
	}
	return nil, cmp.Or(err, errors.New("the ticket has expired; run kinit"))
}

// scheduleRenewal is for a login with no keytab: a ticket can be renewed only while it is
// valid, and the next connection may come after that. The renewals end at the ticket's limit.
func (l *Login) scheduleRenewal() {
	if l.renewal != nil {
		l.renewal.Stop()
	}
	left := time.Until(l.current.EndTime)
	if l.UseKeytab || !l.current.renewable() || left < 100*time.Millisecond {
		return
	}
	// Once it is due, each failed try waits a quarter of what is left.
	l.renewal = time.AfterFunc(max(time.Until(l.current.dueAt()), min(left/4, time.Minute)), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		_ = l.refresh() // The next login reports a ticket that has expired.
		l.scheduleRenewal()
	})
}

// causes reword the library's errors, which are only text. %s is the principal that was asked about.
var causes = []struct{ clue, cause string }{
	{"KDC_ERR_C_PRINCIPAL_UNKNOWN", "the KDC does not know %s"},
	{unknownService, "the KDC does not know the service %s; check sasl.kerberos.service.name, and use the broker's full host name"},
	{"KDC_ERR_CLIENT_REVOKED", "the account %s is locked or disabled"},
	{"KRB_AP_ERR_SKEW", "this machine's clock is too far from the KDC's for a ticket of %s"},
	{"KDC_ERR_PREAUTH_FAILED", staleKey},
	{"keytab incorrect", staleKey},
	{"matching key not found", staleKey},
	{"no KDCs defined", "no KDC is known for %s; list one under [realms] in krb5.conf"},
}

const (
	unknownService = "KDC_ERR_S_PRINCIPAL_UNKNOWN"
	staleKey       = "the KDC has another key for %s than the keytab, which may be out of date"
)

func explain(err error, principal string) error {
	for _, c := range causes {
		if strings.Contains(err.Error(), c.clue) {
			return fmt.Errorf(c.cause, principal)
		}
	}
	if _, detail, found := strings.Cut(err.Error(), "error sending to a KDC: "); found {
		detail, _, _ = strings.Cut(detail, ") and then")
		return fmt.Errorf("cannot reach a KDC: %s", detail)
	}
	return err
}
