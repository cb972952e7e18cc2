package connect_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const wrongPassword = plainLogin + "sasl.username=svc\nsasl.password=hunter2\n"

// answering serves each connection with one reply to whatever comes first.
func answering(t *testing.T, reply string) string {
	t.Helper()
	return listen(t, func(conn net.Conn) {
		if _, err := conn.Read(make([]byte, 4096)); err == nil {
			_, _ = io.WriteString(conn, reply)
		}
	})
}

func advertising(t *testing.T, addresses ...string) string {
	t.Helper()
	cluster, address := startBroker(t)
	cluster.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		resp := req.ResponseKind().(*kmsg.MetadataResponse)
		for i, advertised := range addresses {
			parsed := netip.MustParseAddrPort(advertised)
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(i), Host: parsed.Addr().String(), Port: int32(parsed.Port())})
		}
		return resp, nil, true
	})
	return address
}

func TestEachMistakeHasItsOwnMessage(t *testing.T) {
	t.Parallel()
	secured, guarded, closed := brokerAt(t, kfake.TLS(serverTLS(tls.NoClientCert))), brokerAt(t, withUser("PLAIN", "svc", "right")...), refusingAddress(t)
	echoing := startLoginServer(t)
	echoing.refuseLogins()
	for _, c := range []struct{ address, file, want string }{
		{closed, "", "cannot reach " + closed + ": connection refused"},
		{secured, "", secured + " expects TLS; set security.protocol"},
		{secured, wrongPassword, "expects TLS"},
		{secured, "security.protocol=SSL", "unknown CA (CN=ca)"},
		{answering(t, ""), trustingCA, "did not answer in TLS"},
		{answering(t, ""), "", "closed the connection without answering"},
		{answering(t, "HTTP/1.1 400 Bad Request\r\n\r\n"), "", "does not answer as a Kafka broker does"},
		{silentServer(t), trustingCA + "socket.connection.setup.timeout.ms=1000", "did not answer the TLS handshake in time"},
		{guarded, "", "wants a login; set security.protocol"},
		{guarded, wrongPassword, "PLAIN login; check the credentials"},
		{echoing.address, wrongPassword, "refused the PLAIN login; check the credentials (no: svc ***)"},
		{guarded, oauthLogin + "sasl.oauthbearer.token.endpoint.url=file:absent", "does not accept the mechanism OAUTHBEARER; it offers PLAIN, SCRAM-SHA-256"},
		{advertising(t, closed), "", "(see the brokers' advertised.listeners): cannot reach " + closed},
		{closed + "," + secured, "", "expects TLS; set security.protocol to SSL or SASL_SSL (all 2 addresses failed)"},
	} {
		wantError(t, try(t, c.address, c.file), c.want)
	}
}

func TestSilenceEndsWithTheContext(t *testing.T) {
	t.Parallel()
	address := silentServer(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := must(load(t, address, "")).Connect(ctx)
	wantError(t, err, address+" accepted the connection, but did not answer in time")
}

func TestOneWorkingAddressIsEnough(t *testing.T) {
	t.Parallel()
	broken := []string{refusingAddress(t), silentServer(t)}
	wantConnected(t, strings.Join(append(broken, brokerAt(t)), ","), "")
	wantConnected(t, advertising(t, broken[0], brokerAt(t)), "")
}

func TestExplain(t *testing.T) {
	t.Parallel()
	server := startLoginServer(t)
	server.refuseLogins()
	for address, want := range map[string]string{server.address: "refused the PLAIN login", refusingAddress(t): "connection refused"} {
		settings := must(load(t, address, wrongPassword))
		wantError(t, settings.Explain(context.DeadlineExceeded), "timed out waiting for the cluster")

		client := must(kgo.NewClient(settings.Options()...))
		defer client.Close()
		failure := fmt.Errorf("listing groups: %w", client.Ping(t.Context()))
		got := settings.Explain(failure)
		wantError(t, got, want)
		if !errors.Is(got, failure) || !strings.HasPrefix(got.Error(), "listing groups: ") || strings.Contains(got.Error(), "dial") {
			t.Errorf("%q became %q", failure, got)
		}
		// A client that retries reports only its deadline.
		wantError(t, settings.Explain(context.DeadlineExceeded), want)
		for _, unchanged := range []error{nil, kerr.GroupAuthorizationFailed, got} {
			if again := settings.Explain(unchanged); fmt.Sprint(again) != fmt.Sprint(unchanged) {
				t.Errorf("%v became %v", unchanged, again)
			}
		}
	}
}
