package connect_test

import (
	"crypto/tls"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestDocumentedFilesConnect(t *testing.T) {
	useFakeAWSKeys(t)
	// Aiven's file expects these beside it.
	t.Chdir(t.TempDir())
	for name, from := range map[string]string{"ca.pem": "ca.pem", "service.cert": "client-chain.pem", "service.key": "client.key"} {
		if err := os.WriteFile(name, []byte(fixture(from)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	local := []string{"ssl.ca.location=ca.pem", endpointIs + tokenServer(t, nil, describeRequest)}
	secured := kfake.TLS(serverTLS(tls.NoClientCert))
	sends := func(want string) func(string) {
		return func(file string) {
			if _, got := startLoginServer(t, secured).login(t, file, local...); !strings.Contains(got, want) {
				t.Errorf("%s\nsent %q, want %q", file, got, want)
			}
		}
	}
	opens := func(options ...kfake.Opt) func(string) {
		return func(file string) { wantConnected(t, brokerAt(t, options...), file, local...) }
	}
	checks := []func(file string){
		sends("client_credentials|CLIENT_ID|CLIENT_SECRET|kafka"),
		sends("\x00API_KEY\x00API_SECRET"),
		sends("FAKEENV/"),
		opens(append(withUser("SCRAM-SHA-512", "USER", "PASSWORD"), secured)...),
		sends("\x00$ConnectionString\x00Endpoint=sb://example.servicebus.windows.net/;SharedAccessKeyName=POLICY;SharedAccessKey=KEY"),
		sends("\x00token\x00API_KEY"),
		opens(kfake.TLS(serverTLS(tls.RequireAndVerifyClientCert))),
	}
	files := regexp.MustCompile("(?s)```properties\n(.*?)```").FindAllStringSubmatch(fixture("../../../../docs/connecting.md"), -1)
	if len(files) != len(checks) {
		t.Fatalf("%d files are documented, and %d checked", len(files), len(checks))
	}
	for i, check := range checks {
		check(files[i][1])
	}
}
