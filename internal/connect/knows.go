package connect

import "slices"

// Knows reports whether a key is a connection setting: one that Load acts on,
// or checks and may refuse.
func Knows(key string) bool {
	general := []string{"bootstrap.servers", "client.id", "socket.connection.setup.timeout.ms"}
	return slices.Contains(general, canonical(key)) || vocabulary[key] != 0 || aboutSecurity.MatchString(key) || aboutRegistry(key)
}
