package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/crypto/bcrypt"

	"example.com/tidemark/broker/brokertest"
	"example.com/tidemark/internal/cli/clitest"
)

// site is a running dashboard, and a command line on the same cluster and journal.
type site struct {
	clitest.Runner
	t      *testing.T
	url    string
	client *http.Client
	header http.Header
}

type reply struct {
	status int
	body   string
}

func serve(t *testing.T, bootstrap string, args ...string) *site {
	s := &site{t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, header: http.Header{}}
	s.Runner = clitest.Runner{Bootstrap: bootstrap, Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}
	server := s.Start(t, append([]string{args[0], "--http", "127.0.0.1:0", "--interval", "100ms"}, args[1:]...)...)
	server.Await(t, "Dashboard on")
	s.url = regexp.MustCompile(`Dashboard on (\S+)`).FindStringSubmatch(server.Stdout())[1]
	if bootstrap == "" {
		s.Bootstrap = regexp.MustCompile(`listening on (\S+)`).FindStringSubmatch(server.Stdout())[1]
	}
	return s
}

// monitored returns the dashboard of a broker whose groups stand at 4 of 10 records in "orders".
func monitored(t *testing.T, groups []string, flags ...string) (*site, *brokertest.Broker) {
	b := brokertest.Start(t, brokertest.WithTopic("orders", 1))
	clitest.Runner{Bootstrap: b.Addr(), Stdin: strings.Repeat("<script>secret</script>\n", 10)}.OK(t, "produce", "orders")
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for _, group := range groups {
		if err := kadm.NewClient(client).CommitAllOffsets(t.Context(), group, kadm.Offsets{"orders": {0: {Topic: "orders", At: 4, LeaderEpoch: -1}}}); err != nil {
			t.Fatal(err)
		}
	}
	return serve(t, b.Addr(), append([]string{"monitor", "--data-dir", t.TempDir()}, flags...)...), b
}

func (s *site) do(method, path, body string, headers ...string) reply {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header = s.header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := s.client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{resp.StatusCode, string(text)}
}

func (s *site) get(path string, headers ...string) reply { return s.do("GET", path, "", headers...) }

func (r reply) has(status int, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			return false
		}
	}
	return r.status == status
}

func (s *site) want(r reply, status int, parts ...string) reply {
	s.t.Helper()
	if !r.has(status, parts...) {
		s.t.Fatalf("want status %d and %q, got %d:\n%s", status, parts, r.status, r.body)
	}
	return r
}

func (s *site) await(path string, status int, parts ...string) reply {
	s.t.Helper()
	poll, deadline := time.Tick(20*time.Millisecond), time.Now().Add(2*time.Minute)
	for ; time.Now().Before(deadline); <-poll {
		if r := s.get(path); r.has(status, parts...) {
			return r
		}
	}
	return s.want(s.get(path), status, parts...)
}

// plan posts a form, and returns the page with the form that would apply it.
func (s *site) plan(group, form string) (page reply, apply string) {
	page = s.do("POST", "/plan?name="+url.QueryEscape(group), form)
	if match := regexp.MustCompile(`name="id" value="(\w{26})"`).FindStringSubmatch(page.body); match != nil {
		apply = "id=" + match[1]
	}
	return page, apply
}

func (s *site) wantCommit(group string, offset int) {
	s.t.Helper()
	if got := s.OK(s.t, "group", "describe", "-o", "json", "--", group).Stdout; !strings.Contains(got, fmt.Sprintf(`"committed": %d,`, offset)) {
		s.t.Fatalf("want the commit at %d:\n%s", offset, got)
	}
}

func TestDashboardOddNamesReachTheirOwnPageAndStayText(t *testing.T) {
	t.Parallel()
	names := []string{"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "a\x1b[31m\nb", "a&name=b"}
	s, _ := monitored(t, names, "--allow-writes")
	front := s.await("/", 200, fmt.Sprintf("all <b>%d</b>", len(names)))
	links := regexp.MustCompile(`class="name" href="([^"]+)"`).FindAllStringSubmatch(front.body, -1)
	reached := map[string]bool{}
	for _, link := range links {
		address := html.UnescapeString(link[1])
		var report struct{ Groups []struct{ Group string } }
		if err := json.Unmarshal([]byte(s.want(s.get("/api/v1"+address), 200).body), &report); err != nil {
			t.Fatal(err)
		}
		name := report.Groups[0].Group
		reached[name] = true
		planned, apply := s.plan(name, "action=reset&mode=latest")
		for _, page := range []reply{front, s.want(s.get(address), 200, "commit <b>4</b>"), planned, s.get("/topic?name=orders")} {
			if strings.Contains(page.body, "<b>x") || strings.Contains(page.body, "\x1b") {
				t.Fatalf("a name is not text in:\n%s", page.body)
			}
		}
		s.want(s.do("POST", "/apply", apply), 200, "Done.")
		s.wantCommit(name, 10)
	}
	for _, name := range names {
		if !reached[name] {
			t.Errorf("no link leads to %q", name)
		}
	}
}

func TestDashboardSearchesAndPagesManyGroups(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 250 {
		names = append(names, fmt.Sprintf("Group-%03d", i))
	}
	s, _ := monitored(t, names)
	s.await("/", 200, "1–100 of 250")
	for path, want := range map[string]int{"/": 100, "/?page=3": 50, "/?page=99": 50, "/?q=group-24": 10, "/?q=ORDERS": 100, "/?verdict=stuck": 0} {
		if got := strings.Count(s.get(path).body, `class="name"`); got != want {
			t.Errorf("%s lists %d groups, want %d", path, got, want)
		}
	}
	s.want(s.get("/topic?name=orders"), 200, "Read by 250 groups")
	s.want(s.get("/topic?name=absent"), 200, "No group reads this topic")
	s.want(s.get("/group?name=absent"), 404, "There is no such group")
	s.want(s.get("/api/v1/group?name=absent"), 404, `"groups":[]`)
	s.want(s.get("/api/v1/group"), 400, "name the group")
}

func TestDashboardSaysWhenItIsBlind(t *testing.T) {
	t.Parallel()
	s, b := monitored(t, []string{"billing"}, "--timeout", "2s")
	s.await("/readyz", 200)
	s.await("/", 200, "Every group is keeping up")
	b.Stop()
	s.await("/readyz", 503)
	s.want(s.get("/healthz"), 200)
	for _, path := range []string{"/", "/group?name=billing", "/topic?name=orders"} {
		if page := s.want(s.get(path), 200, "cannot read the cluster", "billing", ">unknown<"); strings.Contains(page.body, "keeping up") {
			t.Errorf("%s reads as healthy:\n%s", path, page.body)
		}
	}
	s.want(s.get("/api/v1/groups"), 200, `"verdict":"unknown"`, `"lag":null`, `"reachable":false`)
	s.want(s.get("/api/v1/group?name=other"), 503, "is not known")
	b.Restart()
	s.await("/", 200, "Every group is keeping up")
}

func TestDashboardAppliesExactlyThePlanShownAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s, _ := monitored(t, []string{"billing"}, "--allow-writes")
	page, toEnd := s.plan("billing", "action=reset&mode=latest")
	s.want(page, 200, "Nothing has changed yet", "It skips <b>6</b>")
	s.wantCommit("billing", 4)
	s.Stdin = "later\n"
	s.OK(t, "produce", "orders")
	_, stale := s.plan("billing", "action=reset&mode=shift&value=-1")

	s.want(s.do("POST", "/apply", toEnd), 200, "Done.")
	s.wantCommit("billing", 10) // the end that was shown, not the end as it is now
	s.want(s.do("POST", "/apply", stale), 200, "Nothing was changed.", "out of date")
	s.OK(t, "group", "undo", "billing", "--execute")
	s.want(s.do("POST", "/apply", toEnd), 200, "Done.")
	s.wantCommit("billing", 4)
	s.want(s.do("POST", "/apply", "id=made-up"), 410)

	page, skip := s.plan("billing", "action=skip&partition=orders:0")
	if strings.Contains(page.body, "secret") {
		t.Fatalf("a record is shown without --show-records:\n%s", page.body)
	}
	s.want(s.do("POST", "/apply", skip), 200, "Done.")
	_, remove := s.plan("billing", "action=delete")
	s.want(s.do("POST", "/apply", remove), 200, "Change 4", "Done.")
	s.await("/group?name=billing", 200, "no longer exists")
	s.want(s.get("/change?name=billing"), 200, "4. delete", "undone by 2")
	_, undo := s.plan("billing", "action=undo&id=4")
	s.want(s.do("POST", "/apply", undo), 200, "Done.")
	s.wantCommit("billing", 5)

	for form, want := range map[string]string{
		"action=reset&mode=time&value=03/04/2026": "03/04/2026", "action=reset&mode=offset&value=-1": "whole number",
		"action=reset&mode=earliest&value=2h": "takes no value", "action=skip&partition=orders": "one partition", "action=undo": "by its number",
	} {
		page, _ := s.plan("billing", form)
		s.want(page, 400, want)
	}
}

func TestDashboardNeedsItsFlagsForWritesAndRecords(t *testing.T) {
	t.Parallel()
	closed, _ := monitored(t, []string{"billing"})
	closed.want(closed.do("POST", "/plan?name=billing", "action=delete"), 403, "--allow-writes")
	closed.want(closed.do("POST", "/apply", "id=x"), 403, "--allow-writes")
	closed.want(closed.get("/record?name=billing&partition=orders:0"), 403, "--show-records")
	open, _ := monitored(t, []string{"billing"}, "--show-records")
	open.want(open.get("/record?name=billing&partition=orders:0"), 200, "&lt;script&gt;secret")
}

func TestDashboardRefusesOtherOriginsAndHosts(t *testing.T) {
	t.Parallel()
	s, _ := monitored(t, []string{"billing"}, "--allow-writes", "--http-host", "lag.example.com")
	for _, header := range []string{"Origin: https://evil.example", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Host: evil.example", "Host: 192.0.2.1"} {
		s.want(s.get("/api/v1/groups", header), 403)
		s.want(s.do("POST", "/plan?name=billing", "action=delete", header, "Sec-Fetch-Dest: document"), 403)
	}
	for _, header := range []string{"Origin: " + s.url, "Sec-Fetch-Site: same-origin", "Host: LAG.example.com:443", "Host: localhost:1"} {
		s.want(s.get("/", header), 200)
	}
	s.want(s.get("/", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"), 200) // a link in an alert
	s.want(s.do("POST", "/plan?name=billing", "action=delete&padding="+strings.Repeat("x", 70_000)), 400, "too large")
}

func TestDashboardNeedsALoginBeyondLoopback(t *testing.T) {
	t.Parallel()
	b, config := brokertest.Start(t), filepath.Join(t.TempDir(), "web.yml")
	for _, flag := range []string{"--allow-writes", "--show-records"} {
		runner := clitest.Runner{Bootstrap: b.Addr(), Env: map[string]string{"TIDEMARK_STATE_DIR": t.TempDir()}}
		if result := runner.Expect(t, 1, "monitor", "--data-dir", t.TempDir(), "--http", "0.0.0.0:0", flag); !strings.Contains(result.Stderr, "need a login") {
			t.Errorf("%s gave %s", flag, result)
		}
	}

	stores, _ := filepath.Abs("../keystore/testdata")
	hash, _ := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	secured := fmt.Sprintf("tls_server_config:\n  cert_file: %s/server.pem\n  key_file: %[1]s/server.key\n", stores)
	write := func(content string) {
		if err := os.WriteFile(config, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(secured + fmt.Sprintf("basic_auth_users:\n  alice: %s\n", hash))
	s, _ := monitored(t, []string{"billing"}, "--http", "0.0.0.0:0", "--allow-writes", "--web.config.file", config)
	authority, _ := os.ReadFile(filepath.Join(stores, "ca.pem"))
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(authority)
	s.client.Transport.(*http.Transport).TLSClientConfig = trust

	s.want(s.get("/metrics"), 401)
	s.header.Set("Authorization", "Basic YWxpY2U6c2VjcmV0")
	_, apply := s.plan("billing", "action=reset&mode=earliest")
	s.want(s.do("POST", "/apply", apply), 200, "Done.")
	if history := s.OK(t, "group", "history").Stdout; !strings.Contains(history, "alice") {
		t.Errorf("the journal does not name who logged in:\n%s", history)
	}
	write(secured)
	s.want(s.do("POST", "/plan?name=billing", "action=delete"), 403, "needs a login")
}

func TestDemoShowsEachTroubleAndItsFixesWork(t *testing.T) {
	t.Parallel()
	s := serve(t, "", "up", "--demo", "--listen", "127.0.0.1:0", "--window", "2s")
	awaitVerdict := func(group, verdict string) {
		t.Helper()
		s.await("/api/v1/group?name="+group, 200, fmt.Sprintf(`"verdict":%q,"reason"`, verdict))
	}
	for group, verdict := range map[string]string{
		"checkout": "ok", "search-indexer": "falling_behind", "invoicing": "stuck", "audit-archive": "at_risk", "analytics": "data_lost",
	} {
		awaitVerdict(group, verdict)
	}
	suggested := func(group, verb string) []string {
		t.Helper()
		page := s.await("/group?name="+group, 200, "<pre>tidemark group "+verb)
		return strings.Fields(regexp.MustCompile(`<pre>tidemark (group ` + verb + `[^<]+)`).FindStringSubmatch(page.body)[1])
	}
	if record := s.OK(t, suggested("invoicing", "peek")...).Stdout; !strings.Contains(record, "NaN") {
		t.Errorf("the poison record is not shown:\n%s", record)
	}
	skip := suggested("invoicing", "skip")
	s.want(s.do("POST", "/demo?name=invoicing", "on=false"), 200, "Start its sample consumer")
	s.OK(t, append(skip, "--execute")...)
	s.OK(t, append(suggested("analytics", "reset"), "--execute")...)
	for _, group := range []string{"invoicing", "analytics", "audit-archive"} {
		s.want(s.do("POST", "/demo?name="+group, "on=true"), 200)
		awaitVerdict(group, "ok")
	}
}

func TestUpKeepsBothSidesInOneDirectoryAndTakesBothFiles(t *testing.T) {
	t.Parallel()
	dir, properties := t.TempDir(), filepath.Join(t.TempDir(), "server.properties")
	if err := os.WriteFile(properties, []byte("create.topics=orders:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, "", "up", "--listen", "127.0.0.1:0", "--data-dir", dir, "--config", properties)
	s.await("/", 200, "No consumer groups yet")
	s.OK(t, "topic", "describe", "orders")
	if _, err := os.Stat(filepath.Join(dir, "monitor")); err != nil {
		t.Error(err)
	}
	if result := s.Expect(t, 1, "up", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir", t.TempDir(), "--config", "absent.yaml"); !strings.Contains(result.Stderr, "absent.yaml") {
		t.Errorf("a missing file gave %s", result)
	}
	s.Expect(t, 2, "up", "--demo", "--data-dir", dir)
}

func TestDemoWritesToNoOtherCluster(t *testing.T) {
	t.Parallel()
	other := clitest.Runner{Bootstrap: brokertest.Start(t).Addr()}
	other.Expect(t, 2, "up", "--demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "-b", other.Bootstrap)
	if topics := other.OK(t, "topic", "list").Stdout; strings.Contains(topics, "orders") {
		t.Errorf("the demo made topics there:\n%s", topics)
	}
}

func TestDashboardShowsTheRiskFromRetentionBytes(t *testing.T) {
	t.Parallel()
	s, _ := monitored(t, nil)
	s.OK(t, "topic", "create", "small", "--set", "retention.bytes=1000")
	s.Stdin = strings.Repeat("a record that takes some room\n", 100)
	s.OK(t, "produce", "small")
	s.OK(t, "group", "reset", "billing", "--topic", "small", "--to-earliest", "--execute")
	s.await("/group?name=billing", 200, ">at risk<", "Raise the topic&#39;s retention.bytes")
	s.want(s.get("/topic?name=small"), 200, ">at risk<")
}
