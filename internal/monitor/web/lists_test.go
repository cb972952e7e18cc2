package web_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/monitor/web/webtest"
)

func listed(page webtest.Reply) string {
	var names []string
	for _, m := range regexp.MustCompile(`class="name" href="[^"]*">([^<]*)`).FindAllStringSubmatch(page.Body, -1) {
		names = append(names, m[1])
	}
	return strings.Join(names, " ")
}

func wantListed(t *testing.T, page webtest.Reply, want string) {
	t.Helper()
	if got := listed(page); got != want {
		t.Errorf("%s lists %q, want %q", page.Path, got, want)
	}
}

func configured(t *testing.T, kafka *monitortest.Scene, yaml string) *webtest.Site {
	opts := webtest.Options(kafka)
	opts.ConfigFile, opts.Getenv = filepath.Join(t.TempDir(), "tidemark.yaml"), os.Getenv
	kafka.Must(os.WriteFile(opts.ConfigFile, []byte(yaml), 0o600))
	s, _ := webtest.Serve(t, opts)
	return s
}

func TestRowsMoveOnlyForAVerdictOrASort(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Produce(0, 10)
	for group, offset := range map[string]int64{"a": 9, "b": 1, "c": 5} {
		kafka.Commit(group, offset)
	}
	s := configured(t, kafka, "groups: [{match: ['*'], max_time_lag: 1h}]")
	wantListed(t, s.Await("/", 200, "all <b>3</b>"), "a b c")
	sorted := s.Get("/?sort=unread")
	wantListed(t, sorted, "b c a")

	kafka.Commit("b", 10)
	s.Await("/api/v1/group?name=b", 200, `"committed":10`)
	wantListed(t, s.Get("/"), "a b c")
	wantListed(t, s.Get(sorted.Path), "b c a")
	wantListed(t, s.Get("/?sort=unread"), "c a b")

	kafka.Commit("c", 99)
	wantListed(t, s.Await("/", 200, ">past end<"), "c a b")
	wantListed(t, s.Get("/?sort=name"), "a b c")
}

func TestFiltersStayAndCountWhatTheSearchFinds(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	for group, offset := range map[string]int64{"billing": 0, "broken": 99, "scratch": 99} {
		kafka.Commit(group, offset)
	}
	s := configured(t, kafka, "groups: [{match: [scratch], ignore: true}]")
	wantListed(t, s.Await("/", 200, "1 group needs attention", "all <b>2</b>", "ignored <b>1</b>"), "broken billing")
	s.Want(s.Get("/?q=bill&verdict=stuck"), 200, "all <b>1</b>", "past end <b>0</b>", "stuck <b>0</b>", "ok <b>1</b>")
	wantListed(t, s.Get("/?verdict=ignored"), "scratch")
	s.Want(s.Get("/group?name=scratch"), 200, "sets ignore: true", "A record is late after 1m")
}

func TestATopicsTroubledReaderComesFirst(t *testing.T) {
	t.Parallel()
	s := monitored(t, nil, web.Access{})
	s.kafka.CreateTopic("prices")
	s.kafka.ProduceTo("prices", 0, 1)
	for i := range 110 {
		s.kafka.Commit(fmt.Sprint("other-", i), 99)
		s.kafka.CommitTo(fmt.Sprint("other-", i), "prices", 1)
	}
	s.kafka.CommitTo("troubled", "prices", 0)
	s.kafka.Advance(time.Hour)
	if page := s.Await("/topic?name=prices", 200, "Read by 111 groups", ">stopped<"); !strings.HasPrefix(listed(page), "troubled other-0 ") {
		t.Errorf("got %s", listed(page))
	}
	s.Want(s.Get("/?q=pric"), 200, `href="/topic?name=prices"`)
	wantListed(t, s.Want(s.Get("/topics"), 200, ">past end<", ">troubled</a>"), "orders prices")
	wantListed(t, s.Get("/topics?q=PRI"), "prices")
}

func TestManyExpiriesAreOneNotice(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 40 {
		names = append(names, fmt.Sprint("g", i))
	}
	s := monitored(t, names, web.Access{})
	s.Await("/", 200, "all <b>40</b>")
	// A sample that spans the jump would date the removal a week too early, so wait for one that follows it.
	s.kafka.Advance(7*24*time.Hour - 30*time.Second)
	s.Await("/", 200, "40 groups need attention")
	_, _ = s.kafka.Admin.DeleteGroups(t.Context(), names...) // unless the broker has got there first
	if page := s.Await("/", 200, "40 groups have lost their commits"); strings.Count(page.Body, "lost their commits")+strings.Count(page.Body, "lost its commits") != 1 {
		t.Errorf("got %s", page.Body)
	}
}

func TestManyPartitionsAreAMapWithTheTroubledFirst(t *testing.T) {
	t.Parallel()
	s := monitored(t, nil, web.Access{})
	_, err := s.kafka.Admin.CreateTopic(t.Context(), 200, 1, nil, "wide")
	s.kafka.Must(err)
	offsets := make([]int64, 200)
	offsets[150] = 99
	s.kafka.CommitTo("billing", "wide", offsets...)
	page := s.Await("/group?name=billing", 200, "1 past end", "199 ok", "1–12 of 200")
	if first := regexp.MustCompile(`wide</a>:(\d+)`).FindStringSubmatch(page.Body)[1]; first != "150" || strings.Count(page.Body, `title="wide:`) != 200 {
		t.Errorf("got %s", page.Body)
	}
}

func TestAnEmptyBrokerGivesItsAddressAndFirstCommands(t *testing.T) {
	t.Parallel()
	opts := webtest.Options(monitortest.Embedded(t))
	opts.Clusters[0].Embedded, opts.Clusters[0].Target.Bootstrap = true, "127.0.0.1:19092"
	s, _ := webtest.Serve(t, opts)
	s.Await("/", 200, "running at <code>127.0.0.1:19092", "tidemark produce orders -b 127.0.0.1:19092")
}

func TestAnIgnoredGroupIsNeitherKeepingUpNorFirstOnItsTopic(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Commit("billing", 0)
	kafka.Commit("a-scratch", 99)
	s := configured(t, kafka, "groups: [{match: [a-scratch], ignore: true}]")
	s.Await("/", 200, "No group needs attention")
	wantListed(t, s.Get("/topic?name=orders"), "billing a-scratch")
}
