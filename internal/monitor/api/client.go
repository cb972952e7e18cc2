package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	prometheus "github.com/prometheus/common/config"

	"example.com/tidemark/internal/text"
)

// Options say where a monitor is, and how to log in.
type Options struct {
	// URL may have a path, and user:password@ for basic authentication.
	URL string
	// ConfigFile is a Prometheus HTTP client configuration, for TLS and login.
	ConfigFile string
}

// ErrOtherCluster refuses a monitor whose answers are about other offsets.
var ErrOtherCluster = errors.New("watches another cluster")

// Client reads from one monitor. No error of its holds a secret.
type Client struct {
	// ClusterID, if set, is the cluster that every answer must be about.
	ClusterID string

	base *url.URL // without the login
	user *url.Userinfo
	http *http.Client
}

// New checks the options, and sends nothing.
func New(opts Options) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(opts.URL))
	// A password with an unescaped / ? or # would be taken for the rest of the URL, and shown.
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Hostname() == "" ||
		base.RawQuery != "" || base.Fragment != "" || strings.Contains(base.Path, "@") {
		return nil, errors.New("want the monitor's URL, as in http://127.0.0.1:9380 or https://user:password@host/path, with any / ? # or % in the password percent-encoded")
	}
	c := &Client{base: base, user: base.User}
	base.User, base.Path, base.RawPath = nil, strings.TrimRight(base.Path, "/"), strings.TrimRight(base.RawPath, "/")
	config, err := loadConfig(opts.ConfigFile)
	if err != nil {
		return nil, err
	}
	config.FollowRedirects = false // the login would go to wherever it leads
	if c.http, err = prometheus.NewClientFromConfig(*config, "tidemark", prometheus.WithKeepAlivesDisabled()); err != nil {
		return nil, fmt.Errorf("%s: %w", opts.ConfigFile, err)
	}
	return c, nil
}

var lineNumber = regexp.MustCompile(`line \d+`)

func loadConfig(path string) (*prometheus.HTTPClientConfig, error) {
	if path == "" {
		config := prometheus.DefaultHTTPClientConfig
		config.ProxyFromEnvironment = true
		return &config, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the monitor's client configuration: %w", err)
	}
	config, err := prometheus.LoadHTTPConfig(string(text.Decode(data)))
	switch {
	case err == nil:
		config.SetDirectory(filepath.Dir(path))
		return config, nil
	case strings.HasPrefix(err.Error(), "yaml:"): // it may quote a password
		return nil, fmt.Errorf("%s: want a Prometheus HTTP client configuration, with keys such as basic_auth, authorization and tls_config",
			strings.TrimSpace(path+" "+lineNumber.FindString(err.Error())))
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// URL is the monitor's address, without its login.
func (c *Client) URL() string { return c.base.String() }

// URLToFillIn is the address for a suggested command, with "..." in place of any password.
func (c *Client) URLToFillIn() string {
	u := *c.base
	if _, has := c.user.Password(); has {
		u.User = url.UserPassword(c.user.Username(), "...")
	} else if c.user != nil {
		u.User = url.User("...") // a name alone is a token
	}
	return u.String()
}

// String names the monitor in a sentence.
func (c *Client) String() string { return "the monitor at " + c.URL() }

// open returns the body of a 200 from a monitor of the right cluster. A monitor of
// several clusters picks one by its id.
func (c *Client) open(ctx context.Context, route string, query url.Values) (io.ReadCloser, error) {
	if c.ClusterID != "" {
		query.Set("cluster", c.ClusterID)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL()+route+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if c.user != nil {
		password, _ := c.user.Password()
		req.SetBasicAuth(c.user.Username(), password)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if err := c.refusal(resp); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp.Body, nil
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	hint := ""
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		hint = "; name its authority as tls_config.ca_file in the file of --monitor-config"
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot reach %s: %w%s", c, err, hint)
}

func (c *Client) refusal(resp *http.Response) error {
	ids := resp.Header.Values(ClusterHeader)
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s did not accept the login: give user:password@ in its URL, or basic_auth in the file of --monitor-config", c)
	case status/100 == 3:
		return fmt.Errorf("%s redirects elsewhere, perhaps to a login page or to https: give the final URL, and a login in the file of --monitor-config", c)
	case len(ids) == 0 && status == http.StatusNotFound && resp.Header.Get("Content-Type") == "application/json":
		return fmt.Errorf("%s %w: %s", c, ErrOtherCluster, complaint(resp))
	case len(ids) == 0 && (status == http.StatusOK || status == http.StatusNotFound):
		return fmt.Errorf("%s does not answer as a Tidemark monitor that records commits: check the URL, or upgrade the monitor", c.URL())
	case len(ids) > 0 && ids[0] != "" && c.ClusterID != "" && ids[0] != c.ClusterID:
		return fmt.Errorf("%s %w: its id is %s, and this one's is %s", c, ErrOtherCluster, ids[0], c.ClusterID)
	case status != http.StatusOK:
		return fmt.Errorf("%s answers %d: %s", c, status, complaint(resp))
	case ids[0] == "" && c.ClusterID != "":
		return fmt.Errorf("%s has not reached its cluster yet", c)
	}
	return nil
}

// complaint is the reason that an answer gives for its status.
func complaint(resp *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // what came is enough
	var report struct{ Errors []string }
	switch {
	case json.Unmarshal(body, &report) == nil && len(report.Errors) > 0:
		return report.Errors[0]
	case strings.HasPrefix(resp.Header.Get("Content-Type"), "text/plain"):
		return text.Shorten(strings.TrimSpace(string(body)), 300)
	}
	return http.StatusText(resp.StatusCode)
}

func (c *Client) get(ctx context.Context, route string, query url.Values, into any) error {
	body, err := c.open(ctx, route, query)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(into); err != nil {
		return c.unreadable(err)
	}
	return nil
}

func (c *Client) unreadable(err error) error {
	return fmt.Errorf("cannot read the answer of %s: %w", c, err)
}
