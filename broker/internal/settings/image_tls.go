package settings

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// secretsDir is where the apache/kafka and cp-kafka images look for stores and their passwords.
const secretsDir = "/etc/kafka/secrets"

// addTLS turns the images' variables into ssl.* settings, where those are not set themselves.
func (e *environ) addTLS(given map[string]string, listeners []Listener) error {
	listeners = slices.DeleteFunc(slices.Clone(listeners), func(l Listener) bool { return !l.TLS })
	if len(listeners) == 0 {
		return nil
	}
	if err := e.addSecrets(given); err != nil {
		return err
	}
	for _, name := range []string{"ssl.keystore.password", "ssl.key.password", "ssl.truststore.password"} {
		e.fill(given, name, "KAFKA_CERTIFICATE_PASSWORD")
	}
	e.fill(given, "ssl.client.auth", "KAFKA_TLS_CLIENT_AUTH")
	for _, l := range listeners {
		if _, set := l.Own("ssl.client.auth"); !set {
			e.fill(given, "listener.name."+strings.ToLower(l.Name)+".ssl.client.auth", "KAFKA_TLS_"+l.Name+"_CLIENT_AUTH")
		}
	}
	if given["ssl.truststore.location"] == "" && e.values["KAFKA_TLS_TRUSTSTORE_FILE"] != "" {
		file := e.use("KAFKA_TLS_TRUSTSTORE_FILE")
		given["ssl.truststore.location"] = cmp.Or(e.findBitnami(path.Join("certs", path.Base(file))), e.path(file))
	}
	if slices.ContainsFunc(listeners, Listener.lacksKey) {
		return e.addBitnamiStores(given)
	}
	return nil
}

// fill gives a setting the variable's value, unless the setting has one or the variable has none.
func (e *environ) fill(given map[string]string, setting, variable string) {
	if given[setting] == "" && e.values[variable] != "" {
		given[setting] = e.use(variable)
	}
}

func (l Listener) lacksKey() bool {
	store, _ := l.Get("ssl.keystore.location")
	key, _ := l.Get("ssl.keystore.key")
	return store == "" && key == ""
}

func (e *environ) addSecrets(given map[string]string) (err error) {
	for _, secret := range []struct{ variable, setting string }{
		{"KAFKA_SSL_KEYSTORE_FILENAME", "ssl.keystore.location"},
		{"KAFKA_SSL_KEYSTORE_CREDENTIALS", "ssl.keystore.password"},
		{"KAFKA_SSL_KEY_CREDENTIALS", "ssl.key.password"},
		{"KAFKA_SSL_TRUSTSTORE_FILENAME", "ssl.truststore.location"},
		{"KAFKA_SSL_TRUSTSTORE_CREDENTIALS", "ssl.truststore.password"},
	} {
		if given[secret.setting] != "" || e.values[secret.variable] == "" {
			continue
		}
		file := path.Join(secretsDir, e.use(secret.variable))
		if strings.HasSuffix(secret.setting, ".password") {
			given[secret.setting], err = e.readValue(secret.variable, file)
		} else if _, err = os.Stat(e.path(file)); err == nil {
			given[secret.setting] = e.path(file)
		} else {
			err = fmt.Errorf("%s: %w", secret.variable, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findBitnami returns the file of that name in one of bitnami's configuration directories, or "".
func (e *environ) findBitnami(name string) string {
	if len(e.values) == 0 {
		return "" // a program that passes no environment is not standing in for an image
	}
	for _, dir := range []string{cmp.Or(e.use("KAFKA_MOUNTED_CONF_DIR"), "/bitnami/kafka/config"), "/opt/bitnami/kafka/config"} {
		// A file that cannot be looked at counts, so that reading it reports why.
		file := e.path(path.Join(dir, name))
		if _, err := os.Stat(file); !os.IsNotExist(err) {
			return file
		}
	}
	return ""
}

// addBitnamiStores uses the files that the bitnami image finds by their names.
func (e *environ) addBitnamiStores(given map[string]string) error {
	kind := strings.ToLower(cmp.Or(e.use("KAFKA_TLS_TYPE"), "JKS"))
	if kind != "jks" && kind != "pem" {
		return fmt.Errorf("KAFKA_TLS_TYPE is %q, and must be JKS or PEM", e.values["KAFKA_TLS_TYPE"])
	}
	store := e.findBitnami("certs/kafka.keystore." + kind)
	if store == "" {
		return nil // the listener says that it has no key
	}
	given["ssl.keystore.location"] = store
	if key := e.findBitnami("certs/kafka.keystore.key"); kind == "pem" && key != "" {
		content, err := os.ReadFile(key)
		if err != nil {
			return err
		}
		given["ssl.keystore.key"] = string(content)
	}
	if given["ssl.truststore.location"] == "" {
		given["ssl.truststore.location"] = e.findBitnami("certs/kafka.truststore." + kind)
	}
	given["ssl.client.auth"] = cmp.Or(given["ssl.client.auth"], "required") // that image's default, which is not Kafka's
	return nil
}
