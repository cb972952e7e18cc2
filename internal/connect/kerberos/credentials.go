package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

const maxFileSize = 16 << 20

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		err = fmt.Errorf("%s is over the limit of %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// unpanic runs one of the library's parsers, which index past the end of damaged input.
func unpanic(parse func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is damaged")
		}
	}()
	return parse()
}

// grant is a ticket-granting ticket, and a client that gets service tickets with it.
type grant struct {
	*credentials.Credential
	client *client.Client
	conf   *config.Config
}

func ticketService(realm string) types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm)
}

func grantIn(cache *credentials.CCache, conf *config.Config) (*grant, error) {
	ticket, found := cache.GetEntry(ticketService(cache.GetClientRealm()))
	if !found {
		return nil, errors.New("it holds no ticket-granting ticket")
	}
	c, err := client.NewFromCCache(cache, conf, client.DisablePAFXFAST(true))
	return &grant{ticket, c, conf}, err
}

// grantFrom puts a KDC's reply into a cache in memory. A client made from that starts no
// goroutine of its own, as one that logs in by itself does.
func grantFrom(reply messages.KDCRepFields, conf *config.Config) (*grant, error) {
	part := reply.DecryptedEncPart
	ticket := &credentials.Credential{Key: part.Key, StartTime: cmp.Or(part.StartTime, part.AuthTime), EndTime: part.EndTime, RenewTill: part.RenewTill}
	ticket.AuthTime, ticket.Server.Realm, ticket.Server.PrincipalName = ticket.StartTime, part.SRealm, part.SName
	cache := &credentials.CCache{Credentials: []*credentials.Credential{ticket}}
	cache.DefaultPrincipal.Realm, cache.DefaultPrincipal.PrincipalName = reply.CRealm, reply.CName
	var err error
	if ticket.Ticket, err = reply.Ticket.Marshal(); err != nil {
		return nil, err
	}
	return grantIn(cache, conf)
}

func (g *grant) principal() string {
	return g.client.Credentials.CName().PrincipalNameString() + "@" + g.client.Credentials.Domain()
}

// dueAt is when four fifths of its life have passed, as for Kafka's client.
func (g *grant) dueAt() time.Time {
	return g.EndTime.Add(-g.EndTime.Sub(g.StartTime) / 5)
}

func (g *grant) renewable() bool { return g.RenewTill.After(g.EndTime) }

func (g *grant) renew() (*grant, error) {
	var ticket messages.Ticket
	if err := ticket.Unmarshal(g.Ticket); err != nil {
		return nil, err
	}
	realm := g.client.Credentials.Domain()
	_, reply, err := g.client.TGSREQGenerateAndExchange(ticketService(realm), realm, ticket, g.Key, true)
	if err != nil {
		return nil, err
	}
	return grantFrom(reply.KDCRepFields, g.conf)
}

// fileOf takes the type from a name such as FILE:/tmp/krb5cc_%{uid}. Only files can be read.
func fileOf(name string) (path string, ok bool) {
	uid := strconv.Itoa(os.Getuid())
	name = strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{TEMP}", os.TempDir()).Replace(name)
	kind, path, typed := strings.Cut(name, ":")
	if !typed || len(kind) < 2 || strings.ContainsAny(kind, `/\`) { // a drive's letter is no type
		return name, true
	}
	return path, strings.EqualFold(kind, "FILE") || kind == "WRFILE"
}

func (l *Login) fromCache() (*grant, error) {
	path, ok := fileOf(l.TicketCache)
	if !ok {
		return nil, fmt.Errorf("the ticket cache %s is not a file; set KRB5CCNAME=FILE:/some/path and run kinit again", l.TicketCache)
	}
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the ticket cache: %w; run kinit, or give a keytab", err)
	}
	var g *grant
	err = unpanic(func() (err error) {
		var cache credentials.CCache
		if err = cache.Unmarshal(slices.Clip(data)); err == nil {
			g, err = grantIn(&cache, l.conf)
		}
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot use the ticket cache %s: %w; run kinit", path, err)
	case l.Principal != "" && g.principal() != l.Principal:
		return nil, fmt.Errorf("the ticket cache %s is that of %s, not of %s", path, g.principal(), l.Principal)
	case !time.Now().Before(g.EndTime):
		return nil, fmt.Errorf("the ticket of %s in %s expired at %s; run kinit", g.principal(), path, g.EndTime.UTC().Format(time.RFC3339))
	}
	return g, nil
}

// keys reads the keytab, and returns a client that could log in with it.
func (l *Login) keys() (*client.Client, error) {
	path, _ := fileOf(l.Keytab)
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the keytab: %w", err)
	}
	table := keytab.New()
	// The library's error would quote the keys.
	if unpanic(func() error { return table.Unmarshal(slices.Clip(data)) }) != nil || len(table.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab, or is damaged", path)
	}
	keyTypes := map[string][]int32{}
	for _, e := range table.Entries {
		keyTypes[e.Principal.String()] = append(keyTypes[e.Principal.String()], e.Key.KeyType)
	}
	held, principal := slices.Sorted(maps.Keys(keyTypes)), l.Principal
	if principal == "" && len(held) == 1 {
		principal = held[0]
	}
	if keyTypes[principal] == nil {
		return nil, fmt.Errorf("the keytab %s is for %s; set the principal to match", path, strings.Join(held, " and "))
	}
	// The KDC answers in the first type that is asked for, whether or not we have that key.
	// The other types stay, for the session key.
	conf, permitted := *l.conf, l.conf.LibDefaults.DefaultTktEnctypeIDs
	usable := slices.DeleteFunc(slices.Clone(permitted), func(id int32) bool { return !slices.Contains(keyTypes[principal], id) })
	others := slices.DeleteFunc(slices.Clone(permitted), func(id int32) bool { return slices.Contains(usable, id) })
	if conf.LibDefaults.DefaultTktEnctypeIDs = slices.Concat(usable, others); len(usable) == 0 {
		return nil, fmt.Errorf("the keytab %s has no key for %s of a type that is supported and that krb5.conf permits", path, principal)
	}
	at := strings.LastIndex(principal, "@")
	// Active Directory refuses the FAST negotiation.
	return client.NewWithKeytab(principal[:at], principal[at+1:], table, &conf, client.DisablePAFXFAST(true)), nil
}

func (l *Login) fromKeytab() (*grant, error) {
	c, err := l.keys()
	if err != nil {
		return nil, err
	}
	realm := c.Credentials.Domain()
	request, err := messages.NewASReqForTGT(realm, c.Config, c.Credentials.CName())
	if err != nil {
		return nil, err
	}
	reply, err := c.ASExchange(realm, request, 0)
	if err != nil {
		return nil, explain(err, c.Credentials.UserName()+"@"+realm)
	}
	return grantFrom(reply.KDCRepFields, l.conf)
}
