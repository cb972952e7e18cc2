package connect_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"example.com/tidemark/test/harness"
)

// realm is MIT's KDC on loopback, with all its files in one directory.
type realm struct {
	dir, conf string
	env       []string
	kdc       *harness.Process
}

func startRealm(t *testing.T) *realm {
	r, addr := &realm{dir: t.TempDir()}, harness.FreeAddr(t)
	// As on Red Hat: a directory of parts, and values that only MIT's own library knows.
	r.conf = r.write(t, "krb5.conf", "includedir "+r.dir+`/parts
[libdefaults]
  default_realm = TEST.INVALID
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = fallback
  rdns = false
  udp_preference_limit = 1
`)
	r.write(t, "parts/realm", "[realms]\nTEST.INVALID = {\n  kdc = "+addr+"\n}\n")
	r.env = []string{"KRB5_CONFIG=" + r.conf, "KRB5CCNAME=FILE:" + r.path("cache"), "KRB5_KDC_PROFILE=" + r.write(t, "kdc.conf", fmt.Sprintf(`
[kdcdefaults]
  kdc_listen = %[1]s
  kdc_tcp_listen = %[1]s
[realms]
TEST.INVALID = {
  database_name = %[2]s/database
  key_stash_file = %[2]s/stash
  max_renewable_life = 1d
}
[logging]
  default = STDERR
`, addr, r.dir))}
	r.run(t, "/usr/sbin/kdb5_util", "create", "-s", "-P", "master-secret")
	r.kdc = harness.Program("/usr/sbin/krb5kdc", "-n").WithEnv(r.env...).Start(t)
	r.kdc.Await(t, "the KDC to listen", func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return r
}

func (r *realm) path(name string) string { return filepath.Join(r.dir, name) }

func (r *realm) write(t *testing.T, name, content string) string {
	if err := os.MkdirAll(filepath.Dir(r.path(name)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(r.path(name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return r.path(name)
}

func (r *realm) run(t *testing.T, program string, args ...string) {
	t.Helper()
	harness.Program(program, args...).WithEnv(r.env...).Output(t)
}

// add makes a principal, and returns its keytab.
func (r *realm) add(t *testing.T, principal, options string) string {
	r.run(t, "/usr/sbin/kadmin.local", "-q", "addprinc -randkey -maxrenewlife 1d "+options+" "+principal)
	return r.rekey(t, principal, "")
}

// rekey gives a principal new keys, in a new keytab.
func (r *realm) rekey(t *testing.T, principal, options string) string {
	keytab := filepath.Join(t.TempDir(), "keytab")
	r.run(t, "/usr/sbin/kadmin.local", "-q", "ktadd -k "+keytab+" "+options+" "+principal)
	return keytab
}
