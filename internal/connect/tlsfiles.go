package connect

import (
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"sync"
)

// tlsFiles is the TLS configuration, read again when a file that it came from changes.
// Certificates that last a day are renewed on disk under a running monitor.
type tlsFiles struct {
	config *config

	mu      sync.Mutex
	current *tls.Config
	stamp   string // of the files when current was read
}

func (c *config) tlsFiles() (f *tlsFiles, err error) {
	f = &tlsFiles{config: c}
	f.stamp = f.stampNow()
	if f.current, err = c.tlsConfig(); err != nil {
		return nil, err
	}
	return f, nil
}

// latest keeps the last good configuration while the files cannot be used: a key and its
// certificate are not replaced at the same instant.
func (f *tlsFiles) latest() *tls.Config {
	f.mu.Lock()
	defer f.mu.Unlock()
	if stamp := f.stampNow(); stamp != f.stamp {
		quiet := &config{settings: f.config.settings, dir: f.config.dir, getenv: f.config.getenv} // Its warnings were given.
		if fresh, err := quiet.tlsConfig(); err == nil {
			f.current, f.stamp = fresh, stamp
		}
	}
	return f.current
}

// stampNow leaves out pipes, which can be read only once.
func (f *tlsFiles) stampNow() string {
	var stamp strings.Builder
	for _, key := range f.config.keys() {
		if !strings.HasPrefix(key, "ssl.") || !strings.HasSuffix(key, ".location") {
			continue
		}
		if info, err := os.Stat(f.config.resolve(f.config.get(key))); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			fmt.Fprintln(&stamp, key, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}
