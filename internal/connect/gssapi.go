package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"

	"example.com/tidemark/internal/connect/kerberos"
	"example.com/tidemark/internal/kafkaconf/jaas"
	"example.com/tidemark/internal/kafkaconf/properties"
)

// idleKerberosKeys, under sasl.kerberos., tune renewal or are read only by brokers.
var idleKerberosKeys = []string{"kinit.cmd", "min.time.before.relogin", "ticket.renew.jitter", "ticket.renew.window.factor", "principal.to.local.rules"}

// gssapi knows the options of Java's Krb5LoginModule, and librdkafka's keys.
func (l *login) gssapi(string) sasl.Mechanism {
	if l.get("sasl.mechanism") == "" && (l.get("sasl.username") != "" || l.module != "" && l.module != "Krb5LoginModule") {
		l.fail(errors.New("sasl.mechanism is not set, which means Kerberos (GSSAPI), but the credentials are of another kind; " + mechanismsAdvice))
	}
	if l.module == "" && l.get("sasl.kerberos.keytab") == "" {
		l.fail(l.takeJAASFile())
	}
	l.expect([]string{"Krb5LoginModule"})
	keytab := l.get("sasl.kerberos.keytab")
	s := kerberos.Settings{
		ConfigFile: cmp.Or(l.getenv("KRB5_CONFIG"), "/etc/krb5.conf"),
		Service:    cmp.Or(l.credential("serviceName", "sasl.kerberos.service.name"), "kafka"),
		UseKeytab:  l.switchedOn("useKeyTab") || keytab != "",
		Keytab:     cmp.Or(l.resolve(l.credential("keyTab", "sasl.kerberos.keytab")), l.getenv("KRB5_CLIENT_KTNAME"), l.getenv("KRB5_KTNAME")),
	}
	for option := range strings.FieldsSeq(l.getenv("KAFKA_OPTS")) { // as Kafka's scripts give it to the JVM
		if file, ok := strings.CutPrefix(option, "-Djava.security.krb5.conf="); ok && l.module != "" {
			s.ConfigFile = strings.Trim(file, `"'`)
		}
	}
	s.UseCache, s.TicketCache = l.switchedOn("useTicketCache") || !s.UseKeytab, cmp.Or(l.resolve(l.option("ticketCache")), l.getenv("KRB5CCNAME"))
	if keytab != "" && l.get("sasl.kerberos.min.time.before.relogin") == "0" {
		s.UseCache = true // librdkafka then runs no kinit, so the keytab need not exist
	}
	if s.UseKeytab {
		s.Principal = l.credential("principal", "sasl.kerberos.principal")
	} else {
		s.Principal = l.option("principal") // librdkafka takes whoever is in the cache
	}
	l.passOverKerberosTuning(s.UseKeytab)
	if l.err != nil {
		return nil
	}
	mechanism, err := kerberos.New(s)
	l.fail(err)
	return kerberosLogin{mechanism}
}

// takeJAASFile uses the file that Kafka's scripts give to the JVM, as most set-ups of Kerberos do. Without
// it, whoever is in the ticket cache would log in. No password is taken from there, as it may be another cluster's.
func (l *login) takeJAASFile() error {
	file := jaas.FileIn(l.getenv("KAFKA_OPTS"))
	if file == "" {
		return nil
	}
	text, err := properties.ReadText(file)
	if err != nil {
		return fmt.Errorf("cannot read the JAAS file that KAFKA_OPTS names: %w", err)
	}
	sections, err := jaas.Sections(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, entry := range sections["KafkaClient"] {
		module, err := jaas.Parse(entry)
		if err != nil {
			return fmt.Errorf("KafkaClient in %s: %w", file, err)
		}
		if className(module.Name) == "Krb5LoginModule" {
			l.module, l.options, l.settings[jaasKey] = "Krb5LoginModule", module.Options, setting{origin: file}
			break
		}
	}
	return nil
}

// passOverKerberosTuning accepts what has no effect here, and refuses a misspelt key.
func (l *login) passOverKerberosTuning(hasKeytab bool) {
	for _, idle := range []string{"storeKey", "doNotPrompt", "renewTGT", "renewTicket", "refreshKrb5Config", "isInitiator", "client", "debug", "useFirstPass", "tryFirstPass", "storePass", "clearPass"} {
		l.option(idle)
	}
	for _, key := range l.keys() {
		if name, ok := strings.CutPrefix(key, "sasl.kerberos."); ok && vocabulary[key] == 0 && !slices.Contains(idleKerberosKeys, name) {
			l.fail(fmt.Errorf("%s is not a supported security setting", l.name(key)))
		}
	}
	if !hasKeytab && strings.Contains(l.get("sasl.kerberos.kinit.cmd"), " ") {
		l.warnf("sasl.kerberos.kinit.cmd is not run; the ticket cache must be filled beforehand")
	}
}

// switchedOn takes an option of the module that is true or false.
func (l *login) switchedOn(name string) bool {
	value := strings.ToLower(l.option(name))
	if value != "" && value != "true" && value != "false" {
		l.fail(fmt.Errorf("%s: the option %s must be true or false", l.name(jaasKey), name))
	}
	return value == "true"
}

// kerberosLogin marks a failure to get a ticket as ours, and not the broker's.
type kerberosLogin struct{ *kerberos.Login }

func (k kerberosLogin) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	session, token, err := k.Login.Authenticate(ctx, address)
	if err != nil {
		return nil, nil, &credentialError{"cannot get a Kerberos ticket: " + err.Error()}
	}
	return session, token, nil
}
