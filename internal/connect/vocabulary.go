package connect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/tidemark/internal/kafkaconf/properties"
)

// readers says which clients know a key.
type readers int

const (
	javaOnly readers = 1 + iota
	librdkafkaOnly
	bothClients
)

// vocabulary holds the security settings that are acted on.
var vocabulary = map[string]readers{
	"security.protocol": bothClients,

	"ssl.truststore.location":               javaOnly,
	"ssl.truststore.password":               javaOnly,
	"ssl.truststore.type":                   javaOnly,
	"ssl.truststore.certificates":           javaOnly,
	"ssl.keystore.location":                 bothClients,
	"ssl.keystore.password":                 bothClients,
	"ssl.keystore.type":                     javaOnly,
	"ssl.keystore.key":                      javaOnly,
	"ssl.keystore.certificate.chain":        javaOnly,
	"ssl.key.password":                      bothClients,
	"ssl.ca.location":                       librdkafkaOnly,
	"ssl.ca.pem":                            librdkafkaOnly,
	"ssl.key.location":                      librdkafkaOnly,
	"ssl.key.pem":                           librdkafkaOnly,
	"ssl.certificate.location":              librdkafkaOnly,
	"ssl.certificate.pem":                   librdkafkaOnly,
	"ssl.protocol":                          javaOnly,
	"ssl.enabled.protocols":                 javaOnly,
	"ssl.cipher.suites":                     bothClients,
	"ssl.endpoint.identification.algorithm": bothClients,
	"enable.ssl.certificate.verification":   librdkafkaOnly,

	"sasl.mechanism":   bothClients,
	"sasl.mechanisms":  librdkafkaOnly,
	"sasl.jaas.config": javaOnly,
	"sasl.username":    librdkafkaOnly,
	"sasl.password":    librdkafkaOnly,

	"sasl.kerberos.service.name": bothClients,
	"sasl.kerberos.principal":    librdkafkaOnly,
	"sasl.kerberos.keytab":       librdkafkaOnly,

	"sasl.client.callback.handler.class":                javaOnly,
	"sasl.login.callback.handler.class":                 javaOnly,
	"sasl.oauthbearer.token.endpoint.url":               bothClients,
	"sasl.oauthbearer.scope":                            bothClients,
	"sasl.oauthbearer.client.credentials.client.id":     bothClients,
	"sasl.oauthbearer.client.credentials.client.secret": bothClients,
	"sasl.oauthbearer.header.urlencode":                 javaOnly,
	"sasl.oauthbearer.client.id":                        librdkafkaOnly,
	"sasl.oauthbearer.client.secret":                    librdkafkaOnly,
	"sasl.oauthbearer.extensions":                       librdkafkaOnly,
	"https.ca.location":                                 librdkafkaOnly,
	"https.ca.pem":                                      librdkafkaOnly,
}

const kafkaOAuth = "org.apache.kafka.common.security.oauthbearer."

// onlyAs holds the settings that are supported with the values that describe
// what is done here anyway.
var onlyAs = map[string][]string{
	"ssl.provider":                         {"SunJSSE"},
	"ssl.providers":                        {"default", "legacy"},
	"ssl.keymanager.algorithm":             {"SunX509", "NewSunX509", "PKIX"},
	"ssl.trustmanager.algorithm":           {"SunX509", "PKIX"},
	"ssl.ca.certificate.stores":            {"Root"},
	"sasl.oauthbearer.method":              {"oidc", "default"},
	"sasl.oauthbearer.grant.type":          {"client_credentials"},
	"enable.sasl.oauthbearer.unsecure.jwt": {"false"},
	"sasl.oauthbearer.jwt.retriever.class": {kafkaOAuth + "DefaultJwtRetriever", kafkaOAuth + "ClientCredentialsJwtRetriever", kafkaOAuth + "FileJwtRetriever"},
	"sasl.oauthbearer.jwt.validator.class": {kafkaOAuth + "DefaultJwtValidator", kafkaOAuth + "ClientJwtValidator"},
}

// inert holds prefixes of settings that decide nothing about whom a client
// trusts or who it is: tuning, and those that only brokers read. Kerberos's
// settings linger in many files that use another mechanism.
var inert = []string{
	"ssl.secure.random.implementation", "sasl.kerberos.",
	"sasl.login.refresh.", "sasl.login.retry.", "sasl.login.connect.timeout.ms", "sasl.login.read.timeout.ms",

	"ssl.client.auth", "ssl.principal.mapping.rules", "security.inter.broker.protocol",
	"sasl.enabled.mechanisms", "sasl.mechanism.", "sasl.server.",
	"sasl.oauthbearer.jwks.", "sasl.oauthbearer.expected.", "sasl.oauthbearer.allow.unverified.",
	"sasl.oauthbearer.clock.skew.seconds", "sasl.oauthbearer.scope.claim.name", "sasl.oauthbearer.sub.claim.name",
}

// aboutSecurity also matches misspellings such as SSL_CA_LOCATION and
// "security.protocol", and the ways to fetch secrets from elsewhere.
var aboutSecurity = regexp.MustCompile(`(?i)^\W*((enable\.|kafka_)?(ssl|sasl|security)[._-]|config\.providers$|plugin\.library\.paths$)`)

func canonical(key string) string {
	switch key {
	case "metadata.broker.list":
		return "bootstrap.servers"
	case "sasl.mechanisms":
		return "sasl.mechanism"
	}
	return key
}

// checkSupported refuses a security setting that would otherwise be dropped.
func (c *config) checkSupported() error {
	for _, key := range c.keys() {
		allowed, limited := onlyAs[key]
		switch {
		case limited:
			for _, value := range splitList(c.get(key)) {
				if !slices.ContainsFunc(allowed, func(a string) bool { return strings.EqualFold(a, value) }) {
					return c.refuseValue(key, "use "+strings.Join(allowed, " or "))
				}
			}
		case vocabulary[key] != 0 || slices.ContainsFunc(inert, func(prefix string) bool { return strings.HasPrefix(key, prefix) }):
		case aboutSecurity.MatchString(key):
			return fmt.Errorf("%s is not a supported security setting", c.name(key))
		}
	}
	return nil
}

// writtenForLibrdkafka reports whether only librdkafka can use a file, and so
// whether a backslash in it is an ordinary character.
func writtenForLibrdkafka(entries []properties.Entry) bool {
	has := func(r readers) bool {
		return slices.ContainsFunc(entries, func(e properties.Entry) bool { return vocabulary[e.Key] == r })
	}
	return has(librdkafkaOnly) && !has(javaOnly)
}
