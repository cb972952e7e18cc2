package connect_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

const (
	oauthLogin  = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n"
	oauthModule = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
	oauthClient = "sasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=hunter2\n"
	endpointIs  = "sasl.oauthbearer.token.endpoint.url="
)

func tokenServer(t *testing.T, config *tls.Config, handle http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewUnstartedServer(handle)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if server.TLS = config; config != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server.URL + "/token"
}

// describeRequest issues a token that spells out what was asked.
func describeRequest(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := r.BasicAuth()
	fmt.Fprintf(w, `{"access_token": "%s|%s|%s|%s", "expires_in": 60}`, r.PostFormValue("grant_type"), id, secret, r.PostFormValue("scope"))
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	broker := startLoginServer(t)
	url, secureURL := tokenServer(t, nil, describeRequest), tokenServer(t, serverTLS(tls.NoClientCert), describeRequest)
	const (
		java       = oauthModule + `clientId="app" clientSecret="s+/=" scope="a b" extension_pool="p1" `
		librdkafka = "sasl.oauthbearer.method=OIDC\nsasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=s+/=\nsasl.oauthbearer.scope=a b\nsasl.oauthbearer.extensions=pool=p1\n"
		handler    = "sasl.login.callback.handler.class="
	)
	for file, secret := range map[string]string{
		java + ";\n" + handler + "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n" + endpointIs + url: "s+/=",
		java + ";\nsasl.oauthbearer.header.urlencode=true\n" + endpointIs + url:                                                      "s%2B%2F%3D",
		java + `ssl.truststore.location="~/trust.jks";` + "\n" + endpointIs + secureURL:                                              "s+/=",
		oauthModule + "extension_pool=p1;\nsasl.oauthbearer.client.credentials.client.id=app\nsasl.oauthbearer.scope=a b\n" +
			"sasl.oauthbearer.client.credentials.client.secret=s+/=\n" + endpointIs + url: "s+/=",
		oauthModule + `oauth.client.id=app oauth.client.secret="s+/=" oauth.scope="a b" extension_pool=p1 oauth.token.endpoint.uri="` + url + "\";\n" +
			handler + "io.strimzi.kafka.oauth.client.JaasClientOauthLoginCallbackHandler": "s+/=",
		librdkafka + endpointIs + url:                                        "s+/=",
		librdkafka + "https.ca.location=~/ca.pem\n" + endpointIs + secureURL: "s+/=",
	} {
		mechanism, got := broker.login(t, oauthLogin+file)
		if want := "n,,\x01auth=Bearer client_credentials|app|" + secret + "|a b\x01pool=p1\x01\x01"; mechanism != "OAUTHBEARER" || got != want {
			t.Errorf("%s\nsent %s %q, want %q", file, mechanism, got, want)
		}
	}
}

func TestTokenFromAFile(t *testing.T) {
	t.Parallel()
	if _, got := startLoginServer(t).login(t, oauthLogin+endpointIs+"file://"+save(t, "a.b.c\n")); !strings.Contains(got, "Bearer a.b.c\x01") {
		t.Errorf("sent %q", got)
	}
}

func TestTokenIsSharedWhileItLasts(t *testing.T) {
	t.Parallel()
	broker := startLoginServer(t)
	for life, want := range map[string]int32{`3600`: 1, `"3600"`: 1, `0`: 3, `null`: 3} {
		var issued atomic.Int32
		url := tokenServer(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": %s}`, issued.Add(1), life)
		})
		settings := must(load(t, broker.address, oauthLogin+oauthClient+endpointIs+url))
		for range 3 {
			must(settings.Connect(t.Context())).Close()
		}
		if got := issued.Load(); got != want {
			t.Errorf("three connections with expires_in %s took %d tokens, want %d", life, got, want)
		}
	}
}

func TestAPassingFailureOfTheEndpointIsRetried(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	url := tokenServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch asked.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case 3:
			panic(http.ErrAbortHandler)
		default:
			describeRequest(w, r)
		}
	})
	startLoginServer(t).login(t, oauthLogin+oauthClient+endpointIs+url, "sasl.login.retry.backoff.ms=1")
}

func TestTokenFailures(t *testing.T) {
	t.Parallel()
	broker := startLoginServer(t)
	answering := func(status int, body string) string {
		return tokenServer(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		})
	}
	for url, want := range map[string]string{
		answering(401, `{"error": "invalid_client", "error_description": "hunter2\nis wrong"}`): "HTTP 401 invalid_client *** is wrong",
		answering(307, ""):       "HTTP 307 Temporary Redirect",
		answering(200, "<html>"): "no access_token",
		tokenServer(t, serverTLS(tls.NoClientCert), describeRequest): "unknown authority",
		"http://" + refusingAddress(t) + "/?key=hunter2":             "connection refused",
		"file:" + save(t, "\n"):                                      "is empty",
	} {
		err := try(t, broker.address, oauthLogin+oauthClient+endpointIs+url, "sasl.login.retry.backoff.max.ms=10")
		wantError(t, err, "cannot get an OAuth token: ")
		wantError(t, err, want)
	}
	_, err := load(t, "", oauthLogin+oauthModule+`unsecuredLoginStringClaim_sub="me";`)
	wantError(t, err, "unsecured tokens are not supported")
	_, err = load(t, "", oauthLogin+endpointIs+answering(200, ""))
	wantError(t, err, "needs clientId and clientSecret")
}
