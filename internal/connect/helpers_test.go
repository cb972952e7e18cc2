package connect_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/connect"
	"example.com/tidemark/internal/kafkaconf/keystore"
)

// TestMain keeps the AWS SDK away from this machine's identity and from any
// metadata service.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stores is the home directory of every test, so settings name fixtures as ~/ca.pem.
var stores = must(filepath.Abs("../kafkaconf/keystore/testdata"))

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join(stores, name)))) }

func save(t *testing.T, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, address, file string, overrides ...string) (*connect.Settings, error) {
	t.Helper()
	getenv := func(name string) string { return map[string]string{"HOME": stores}[name] }
	return connect.Load(connect.Sources{Bootstrap: address, File: save(t, file), Overrides: overrides, Getenv: getenv})
}

func try(t *testing.T, address, file string, overrides ...string) error {
	t.Helper()
	settings, err := load(t, address, file, overrides...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client, err := settings.Connect(ctx)
	if err == nil {
		client.Close()
	}
	if ctx.Err() != nil {
		t.Errorf("connecting took the whole timeout: %v", err)
	}
	return err
}

func wantConnected(t *testing.T, address, file string, overrides ...string) {
	t.Helper()
	if err := try(t, address, file, overrides...); err != nil {
		t.Errorf("%v\nwith %q and\n%s", err, overrides, file)
	}
}

// wantError also checks that the error is one line and holds no secret. Every
// secret in these tests is hunter2, or ends in -secret.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	got := fmt.Sprint(err)
	if !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") || strings.Contains(got, "-secret") {
		t.Errorf("error %q, want one with %q", got, want)
	}
}

func startBroker(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, string) {
	t.Helper()
	cluster := must(kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...))
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

func brokerAt(t *testing.T, options ...kfake.Opt) string {
	t.Helper()
	_, address := startBroker(t, options...)
	return address
}

func withUser(mechanism, user, password string) []kfake.Opt {
	return []kfake.Opt{kfake.EnableSASL(), kfake.Superuser(mechanism, user, password)}
}

func serverTLS(clientAuth tls.ClientAuthType) *tls.Config {
	values := map[string]string{"ssl.key.location": "server.key", "ssl.certificate.location": "server.pem", "ssl.ca.location": "ca.pem"}
	s := keystore.Settings{Get: func(key string) string { return values[key] }, Resolve: func(name string) string { return filepath.Join(stores, name) }}
	return &tls.Config{Certificates: must(s.Identities()), ClientCAs: must(s.Trusted()), ClientAuth: clientAuth}
}

// listen serves each connection on loopback with handle, and then closes it.
func listen(t *testing.T, handle func(net.Conn)) string {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func silentServer(t *testing.T) string {
	t.Helper()
	return listen(t, func(net.Conn) { <-t.Context().Done() })
}

// refusingAddress returns the near end of an open connection: nothing listens
// there, and nothing else can start to.
func refusingAddress(t *testing.T) string {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn := must(dialer.Dial("tcp", silentServer(t)))
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// loginServer takes any mechanism that has one step, and keeps what it is sent.
type loginServer struct {
	address string

	mu        sync.Mutex
	mechanism string
	message   string
	refuse    bool // and echo the message, as a careless server might
}

func startLoginServer(t *testing.T, options ...kfake.Opt) *loginServer {
	t.Helper()
	cluster, address := startBroker(t, options...)
	s := &loginServer{address: address}
	cluster.Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		s.mu.Lock()
		defer s.mu.Unlock()
		switch req := req.(type) {
		case *kmsg.SASLHandshakeRequest:
			s.mechanism = req.Mechanism
			return req.ResponseKind(), nil, true
		case *kmsg.SASLAuthenticateRequest:
			s.message = string(req.SASLAuthBytes)
			resp := req.ResponseKind().(*kmsg.SASLAuthenticateResponse)
			if s.refuse {
				resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("no:\n"+strings.ReplaceAll(s.message, "\x00", " "))
			} else if s.mechanism == "AWS_MSK_IAM" {
				resp.SASLAuthBytes = []byte(`{"version": "2020_10_22"}`)
			}
			return resp, nil, true
		}
		return nil, nil, false
	})
	return s
}

func (s *loginServer) refuseLogins() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = true
}

// login connects, and returns the mechanism and message that arrived.
func (s *loginServer) login(t *testing.T, file string, overrides ...string) (mechanism, message string) {
	t.Helper()
	if err := try(t, s.address, file, overrides...); err != nil {
		t.Fatalf("%v\nwith\n%s", err, file)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mechanism, s.message
}
