package connect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/tidemark/internal/kafkaconf/jaas"
)

const (
	jaasKey          = "sasl.jaas.config"
	mechanismsAdvice = "use PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, GSSAPI or AWS_MSK_IAM"
)

// login gathers credentials from sasl.jaas.config and from plain keys. It keeps
// its first error, and notices options that nothing asked for.
type login struct {
	*config
	module  string            // without its package, which shading changes
	options map[string]string // of the module, until they are taken
	err     error
}

func (c *config) mechanism() (sasl.Mechanism, error) {
	name := strings.ToUpper(cmp.Or(c.get("sasl.mechanism"), "GSSAPI"))
	build, known := map[string]func(*login, string) sasl.Mechanism{
		"PLAIN": (*login).password, "SCRAM-SHA-256": (*login).password, "SCRAM-SHA-512": (*login).password,
		"OAUTHBEARER": (*login).bearer, "AWS_MSK_IAM": (*login).mskIAM, "GSSAPI": (*login).gssapi,
	}[name]
	if !known {
		return nil, c.refuseValue("sasl.mechanism", mechanismsAdvice)
	}
	l := &login{config: c}
	if text := c.get(jaasKey); text != "" {
		module, err := jaas.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name(jaasKey), err)
		}
		l.module, l.options = className(module.Name), module.Options
	}
	mechanism := build(l, name)
	l.option("serviceName") // for Kerberos, and left in many other files
	for _, option := range slices.Sorted(maps.Keys(l.options)) {
		l.fail(fmt.Errorf("%s: the option %s is not supported with %s", c.name(jaasKey), option, name))
	}
	return mechanism, l.err
}

func className(qualified string) string { return qualified[strings.LastIndex(qualified, ".")+1:] }

func (l *login) fail(err error) { l.err = cmp.Or(l.err, err) }

// expect refuses Java code other than the given classes, whose work is done here.
func (l *login) expect(modules []string, handlers ...string) {
	if l.module != "" && !slices.Contains(modules, l.module) {
		kind := "login module"
		if l.module == "Krb5LoginModule" {
			kind = "Kerberos login module"
		}
		l.fail(fmt.Errorf("%s: the %s %s is not supported with %s", l.name(jaasKey), kind, l.module, cmp.Or(l.get("sasl.mechanism"), "GSSAPI")))
	}
	for _, key := range []string{"sasl.login.callback.handler.class", "sasl.client.callback.handler.class"} {
		if class := l.get(key); class != "" && !slices.Contains(handlers, className(class)) {
			l.fail(l.refuseValue(key, "Java classes cannot be run"))
		}
	}
}

// option takes one of the module's options.
func (l *login) option(name string) string {
	value := l.options[name]
	delete(l.options, name)
	return value
}

// optionsUnder takes the options that have a prefix, and returns them without it.
func (l *login) optionsUnder(prefix string) map[string]string {
	found := map[string]string{}
	for option := range l.options {
		if name, ok := strings.CutPrefix(option, prefix); ok {
			found[name] = l.option(option)
		}
	}
	return found
}

// credential returns a value that has several spellings: keys, which start
// with "sasl.", and options of the module. -X beats the file; two spellings
// from the same place must agree.
func (l *login) credential(spellings ...string) string {
	var chosen setting
	var chosenName string
	for _, overridden := range []bool{true, false} {
		for _, name := range spellings {
			found := l.settings[name]
			if !strings.HasPrefix(name, "sasl.") {
				found, name = setting{l.options[name], l.settings[jaasKey].origin}, jaasKey+"'s "+name
			}
			switch {
			case found.value == "" || found.overridden() != overridden:
			case chosen.value == "":
				chosen, chosenName = found, name
			case chosen.overridden() == overridden && chosen.value != found.value:
				l.fail(fmt.Errorf("%s: %s and %s disagree; keep one", found.origin, name, chosenName))
			}
		}
	}
	for _, name := range spellings {
		delete(l.options, name)
	}
	return chosen.value
}

// secret notes a value that must not be repeated, should a server echo it.
func (c *config) secret(value string) string {
	if value != "" {
		c.secrets = append(c.secrets, value)
	}
	return value
}

func (l *login) password(name string) sasl.Mechanism {
	// In Java either module serves either mechanism.
	l.expect([]string{"PlainLoginModule", "ScramLoginModule"})
	user, password := l.credential("username", "sasl.username"), l.secret(l.credential("password", "sasl.password"))
	if user == "" || password == "" {
		l.fail(fmt.Errorf("%s needs a user name and a password: set sasl.jaas.config, or sasl.username and sasl.password", name))
	}
	l.optionsUnder("user_") // a broker's list of users, when the entry was copied from one
	auth := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(l.option("tokenauth"), "true")}
	switch name {
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return auth.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}
