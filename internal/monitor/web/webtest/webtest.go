// Package webtest starts a dashboard in a test's own process, and sends it requests.
package webtest

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/service"
	"example.com/tidemark/internal/monitor/web"
)

// Site is a client of a running dashboard.
type Site struct {
	URL    string
	Client *http.Client
	Header http.Header // sent with every request
	t      testing.TB
}

// Reply is the answer to a request.
type Reply struct {
	Status int
	Body   string
	Path   string // with its query, after any redirect
}

// At returns a client of the dashboard at an address.
func At(t testing.TB, address string) *Site {
	return &Site{t: t, URL: address, Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, Header: http.Header{}}
}

// Options are those of a service that samples the scene's cluster ten times a second, and listens on loopback.
func Options(scene *monitortest.Scene) service.Options {
	return service.Options{
		Clusters: []service.Cluster{Cluster("", scene)},
		HTTP:     web.Access{Address: "127.0.0.1:0"},
		DataDir:  scene.TempDir(), Journal: journal.At(scene.TempDir()), Log: scene.Output(), Now: scene.Now,
	}
}

// Cluster is the scene's cluster under a name, sampled ten times a second.
func Cluster(name string, scene *monitortest.Scene) service.Cluster {
	c := service.Cluster{Name: name, Bootstrap: scene.Addrs, Monitor: scene.Options}
	c.Monitor.Interval = 100 * time.Millisecond
	return c
}

// Serve runs a service until stop is called or the test ends.
func Serve(t testing.TB, opts service.Options) (site *Site, stop func()) {
	t.Helper()
	s, err := service.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return At(t, s.URL()), stop
}

// Do sends a form, with headers given as "Name: value", and follows redirects.
func (s *Site) Do(method, path, body string, headers ...string) Reply {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header = s.Header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := s.Client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return Reply{resp.StatusCode, string(text), resp.Request.URL.RequestURI()}
}

// Get fetches a page.
func (s *Site) Get(path string, headers ...string) Reply { return s.Do("GET", path, "", headers...) }

func (r Reply) has(status int, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(r.Body, part) {
			return false
		}
	}
	return r.Status == status
}

// Want fails the test unless the reply has the status and holds every part.
func (s *Site) Want(r Reply, status int, parts ...string) Reply {
	s.t.Helper()
	if !r.has(status, parts...) {
		s.t.Fatalf("want status %d and %q, got %d:\n%s", status, parts, r.Status, r.Body)
	}
	return r
}

// Await fetches a page until Want would accept it.
func (s *Site) Await(path string, status int, parts ...string) Reply {
	s.t.Helper()
	poll, deadline := time.Tick(20*time.Millisecond), time.Now().Add(2*time.Minute)
	for ; time.Now().Before(deadline); <-poll {
		if r := s.Get(path); r.has(status, parts...) {
			return r
		}
	}
	return s.Want(s.Get(path), status, parts...)
}

// form returns the address and the preset fields of the page's first form that holds some text.
func (r Reply) form(holding string) (path, fields string) {
	for _, form := range regexp.MustCompile(`(?s)<form [^>]*action="([^"]*)".*?</form>`).FindAllStringSubmatch(r.Body, -1) {
		if strings.Contains(form[0], holding) {
			values := url.Values{}
			for _, field := range regexp.MustCompile(`name="([^"]*)" value="([^"]*)"`).FindAllStringSubmatch(form[0], -1) {
				values.Add(field[1], html.UnescapeString(field[2]))
			}
			return html.UnescapeString(form[1]), values.Encode()
		}
	}
	return "", ""
}

// Submit sends the page's first form that holds some text.
func (s *Site) Submit(page Reply, holding string) Reply {
	s.t.Helper()
	path, fields := s.Want(page, page.Status, holding).form(holding)
	return s.Do("POST", path, fields)
}

// Plan posts a form, and returns the page with the form that would apply it.
func (s *Site) Plan(group, form string) (page Reply, apply string) {
	page = s.Do("POST", "/plan?name="+url.QueryEscape(group), form)
	if match := regexp.MustCompile(`name="id" value="(\w{26})"`).FindStringSubmatch(page.Body); match != nil {
		apply = "id=" + match[1]
	}
	return page, apply
}
