package settings

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/tidemark/internal/kafkaconf/jaas"
	"example.com/tidemark/internal/kafkaconf/properties"
)

// Users maps the names of those who may log in to their passwords.
type Users map[string]string

func (u Users) add(source, name, password string) error {
	if earlier, named := u[name]; password == "" || named && earlier != password {
		return fmt.Errorf("%s must give user %q one password, which is not empty", source, name)
	}
	u[name] = password
	return nil
}

func (u Users) addModule(source string, module jaas.Module) error {
	for _, option := range sortedKeys(module.Options) {
		if name, ok := strings.CutPrefix(option, "user_"); ok {
			if err := u.add(source, name, module.Options[option]); err != nil {
				return err
			}
		}
	}
	return nil
}

// usersOf gathers a SASL listener's users. One that is named for one mechanism may use any that is enabled.
func (e *environ) usersOf(l Listener) (Users, error) {
	users := Users{}
	shared, _ := l.Get("sasl.jaas.config")
	plain, _ := l.Own("plain.sasl.jaas.config")
	scram256, _ := l.Own("scram-sha-256.sasl.jaas.config")
	scram512, _ := l.Own("scram-sha-512.sasl.jaas.config")
	for _, config := range []string{shared, plain, scram256, scram512} {
		if config == "" {
			continue
		}
		module, err := jaas.Parse(config)
		if err != nil {
			return nil, fmt.Errorf("sasl.jaas.config: %w", err)
		}
		if err := users.addModule("sasl.jaas.config", module); err != nil {
			return nil, err
		}
	}
	if plain == "" { // as in Kafka, that setting takes the place of the file
		if err := e.addFileUsers(users, l); err != nil {
			return nil, err
		}
	}
	return users, e.addBitnamiUsers(users, l)
}

// jaasFile returns the file that the JVM's options name, or else the one mounted for bitnami, or "".
func (e *environ) jaasFile() string {
	for _, variable := range []string{"EXTRA_ARGS", "KAFKA_OPTS", "JAVA_TOOL_OPTIONS"} { // strongest first
		if file := jaas.FileIn(e.values[variable]); file != "" {
			e.use(variable)
			return e.path(file)
		}
	}
	return e.findBitnami("kafka_jaas.conf")
}

func (e *environ) addFileUsers(users Users, l Listener) error {
	file := e.jaasFile()
	if file == "" {
		return nil
	}
	text, err := properties.ReadText(file)
	if err != nil {
		return fmt.Errorf("the JAAS file of java.security.auth.login.config: %w", err)
	}
	sections, err := jaas.Sections(text)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	section := strings.ToLower(l.Name) + ".KafkaServer"
	if _, own := sections[section]; !own {
		section = "KafkaServer"
	}
	source := fmt.Sprintf("%s in %s", section, file)
	for _, entry := range sections[section] {
		module, err := jaas.Parse(entry)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		for _, option := range sortedKeys(module.Options) {
			if strings.HasPrefix(option, "user_") && strings.Contains(module.Options[option], "${") {
				return fmt.Errorf("%s takes the password of %q from a Java property, and the broker has none: write the password itself", source, option)
			}
		}
		if err := users.addModule(source, module); err != nil {
			return err
		}
	}
	return nil
}

// addBitnamiUsers has no default password, unlike that image: everybody knows that one.
func (e *environ) addBitnamiUsers(users Users, l Listener) error {
	const separators, defaultUser = ",; \r\n", "user"
	names := splitAtAny(cmp.Or(e.use("KAFKA_CLIENT_USERS"), e.use("KAFKA_CLIENT_USER")), separators)
	passwords := splitAtAny(cmp.Or(e.use("KAFKA_CLIENT_PASSWORDS"), e.use("KAFKA_CLIENT_PASSWORD")), separators)
	if len(names) == 0 && len(passwords) > 0 {
		names = []string{defaultUser}
	}
	if len(names) != len(passwords) {
		return fmt.Errorf("KAFKA_CLIENT_PASSWORDS must have a password for each of KAFKA_CLIENT_USERS, and has %d for %d", len(passwords), len(names))
	}
	for i, name := range names {
		if err := users.add("KAFKA_CLIENT_PASSWORDS", name, passwords[i]); err != nil {
			return err
		}
	}
	if strings.EqualFold(l.Name, cmp.Or(l.given["inter.broker.listener.name"], "INTERNAL")) && e.values["KAFKA_INTER_BROKER_PASSWORD"] != "" {
		return users.add("KAFKA_INTER_BROKER_PASSWORD", cmp.Or(e.use("KAFKA_INTER_BROKER_USER"), defaultUser), e.use("KAFKA_INTER_BROKER_PASSWORD"))
	}
	return nil
}
