package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"example.com/tidemark/internal/text"
)

const (
	endpointKey       = "sasl.oauthbearer.token.endpoint.url"
	credentialTimeout = 10 * time.Second
	maxTokenResponse  = 1 << 20
)

// credentialError is a failure to get what a login needs, before any broker
// has judged it. It hides its cause from the client, which would take a
// network error for the broker's and retry.
type credentialError struct{ text string }

func (e *credentialError) Error() string { return e.text }

func (l *login) bearer(string) sasl.Mechanism {
	if className(cmp.Or(l.get("sasl.login.callback.handler.class"), l.get("sasl.client.callback.handler.class"))) == mskBearerHandler {
		return l.mskBearer()
	}
	l.expect([]string{"OAuthBearerLoginModule"}, "OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler")
	extensions := l.extensions()
	token := l.tokenSource()
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		value, err := token(ctx)
		if err != nil {
			return oauth.Auth{}, &credentialError{"cannot get an OAuth token: " + err.Error()}
		}
		return oauth.Auth{Token: value, Extensions: extensions}, nil
	})
}

func (l *login) extensions() map[string]string {
	const key = "sasl.oauthbearer.extensions"
	extensions := l.optionsUnder("extension_")
	for pair := range strings.SplitSeq(l.get(key), ",") {
		if name, value, ok := strings.Cut(strings.TrimSpace(pair), "="); ok {
			extensions[name] = value
		} else if name != "" {
			l.fail(fmt.Errorf("%s must be name=value pairs, separated by commas", l.name(key)))
		}
	}
	return extensions
}

// tokenSource knows the spellings of Java, librdkafka and Strimzi's handler.
func (l *login) tokenSource() func(context.Context) (string, error) {
	address, err := url.Parse(l.credential(endpointKey, "oauth.token.endpoint.uri"))
	e := &tokenEndpoint{
		id:     l.credential("clientId", "oauth.client.id", "sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
		secret: l.secret(l.credential("clientSecret", "oauth.client.secret", "sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret")),
		scope:  l.credential("scope", "oauth.scope", "sasl.oauthbearer.scope"),
		url:    address, redact: l.redact,
	}
	switch {
	case err == nil && address.Scheme == "file":
		return tokenFile(l.resolve(cmp.Or(address.Path, address.Opaque)))
	case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http":
		l.fail(errors.New("OAUTHBEARER needs an https, http or file URL in " + endpointKey + "; unsecured tokens are not supported"))
		return nil
	case e.id == "" || e.secret == "":
		l.fail(errors.New("OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config, or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret"))
	}
	// The standard wants the credentials URL-encoded, but neither Java nor
	// librdkafka does that unasked, and some servers do not decode them.
	encode, err := l.flag("sasl.oauthbearer.header.urlencode", false)
	l.fail(err)
	if encode {
		e.id, e.secret = url.QueryEscape(e.id), l.secret(url.QueryEscape(e.secret))
	}
	e.client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: l.endpointTLS(address.Hostname()), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       credentialTimeout,
	}
	cache := &tokenCache{fetch: e.token}
	cache.backoff, err = l.millis("sasl.login.retry.backoff.ms", 100*time.Millisecond)
	l.fail(err)
	cache.retryFor, err = l.millis("sasl.login.retry.backoff.max.ms", credentialTimeout)
	l.fail(err)
	return cache.token
}

// endpointTLS is separate from the brokers' TLS, as it is in Java and librdkafka.
func (l *login) endpointTLS(host string) *tls.Config {
	own := &config{dir: l.dir, getenv: l.getenv, settings: map[string]setting{
		"ssl.ca.location": l.settings["https.ca.location"], "ssl.ca.pem": l.settings["https.ca.pem"],
	}}
	for _, prefix := range []string{"ssl.", "oauth.ssl."} {
		for name, value := range l.optionsUnder(prefix) {
			own.settings["ssl."+name] = setting{value, jaasKey}
		}
	}
	base, err := own.tlsConfig()
	if err = cmp.Or(own.checkSupported(), err); err != nil {
		l.fail(fmt.Errorf("TLS for the token endpoint: %w", err))
		return nil
	}
	l.warnings = append(l.warnings, own.warnings...)
	return forHost(base, host)
}

// tokenFile reads the file at each login, since something else renews it.
func tokenFile(path string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		data, err := os.ReadFile(path)
		token := strings.TrimSpace(string(text.Decode(data)))
		if err == nil && token == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return token, err
	}
}

// tokenEndpoint gets tokens by the client credentials grant.
type tokenEndpoint struct {
	url               *url.URL
	id, secret, scope string
	client            *http.Client
	redact            func(string) string
}

func (e *tokenEndpoint) token(ctx context.Context) (string, time.Duration, error) {
	token, life, err := e.fetch(ctx)
	if err != nil {
		err = fmt.Errorf("%s: %w", e.url.Host, err)
	}
	return token, life, err
}

func (e *tokenEndpoint) fetch(ctx context.Context) (token string, life time.Duration, err error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if e.scope != "" {
		form.Set("scope", e.scope)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", 0, withoutURL(err)
	}
	req.SetBasicAuth(e.id, e.secret)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Accept", "application/json")
	resp, err := e.client.Do(req)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" || isTimeout(err) || isClosed(err) {
		return "", 0, passingError{withoutURL(err)}
	} else if err != nil {
		return "", 0, withoutURL(err)
	}
	defer resp.Body.Close()
	var answer struct {
		Token       string      `json:"access_token"`
		ExpiresIn   json.Number `json:"expires_in"`
		Error       string      `json:"error"`
		Description string      `json:"error_description"`
	}
	// A body of another shape leaves the fields empty, which is reported below.
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxTokenResponse)).Decode(&answer)
	switch {
	case resp.StatusCode != http.StatusOK:
		err = errors.New(e.redact(fmt.Sprintf("HTTP %d %s %s", resp.StatusCode, cmp.Or(answer.Error, http.StatusText(resp.StatusCode)), answer.Description)))
		if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError {
			err = passingError{err}
		}
		return "", 0, err
	case answer.Token == "":
		return "", 0, errors.New("the answer holds no access_token")
	}
	seconds, _ := answer.ExpiresIn.Float64() // a token of unknown life is used once
	return answer.Token, time.Duration(min(seconds, 24*60*60) * float64(time.Second)), nil
}

// withoutURL drops the address from an error, since its query may hold a key.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
