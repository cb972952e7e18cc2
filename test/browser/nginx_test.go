package browser_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tidemark/test/harness"
)

// startMonitor allows changes, and runs in a zone that is neither the browser's nor UTC.
func startMonitor(t *testing.T, brokers []string, flags ...string) (url string) {
	url, _ = startDashboard(t, harness.Tidemark(t, "monitor", "-b", strings.Join(brokers, ","), "--data-dir", t.TempDir(),
		"--interval", "500ms", "--allow-writes", "--show-records").WithArgs(flags...).WithEnv("TZ=America/New_York"))
	return url
}

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server {
    listen %s;
    auth_basic Tidemark;
    auth_basic_user_file users;
    location = /favicon.ico { return 204; }
    location %s {
      proxy_set_header X-Forwarded-User $remote_user;
      %s
    }
  }
}`

// proxy is one way to set nginx up. In pass, %s stands for the monitor's address.
type proxy struct{ prefix, pass string }

// start runs a monitor behind nginx, which does the login, and logs the tab in as alice.
func (p proxy) start(t *testing.T, b *tab, brokers []string) (url string) {
	addr, dir := harness.FreeAddr(t), t.TempDir()
	_, port, _ := net.SplitHostPort(addr)
	url = "http://" + proxyHost + ":" + port + p.prefix
	monitor := startMonitor(t, brokers, "--external-url", url, "--user-header", "X-Forwarded-User", "--max-time-lag", "1h")
	for name, content := range map[string]string{
		"nginx.conf": fmt.Sprintf(nginxConfig, addr, p.prefix+"/", fmt.Sprintf(p.pass, monitor)), "users": "alice:{PLAIN}secret\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	harness.Program("/usr/sbin/nginx", "-e", "stderr", "-p", dir, "-c", "nginx.conf").Start(t).Await(t, "nginx to listen", func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	})
	b.open(strings.Replace(url, "//", "//alice:secret@", 1) + "/healthz") // the browser remembers the login
	return url
}
