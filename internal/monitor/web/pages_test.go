package web_test

import (
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/monitor/web/webtest"
)

func TestOddNamesReachTheirOwnPageAndStayText(t *testing.T) {
	t.Parallel()
	names := []string{"a/b", "a%2Fb", "a#b", "..", "a b", `a,"b"`, "<b>x</b>", "=1+1", "größe", "a\x1b[31m\nb", "a&name=b"}
	s := monitored(t, names, web.Access{AllowWrites: true})
	front := s.Await("/", 200, fmt.Sprintf("all <b>%d</b>", len(names)))
	links := regexp.MustCompile(`class="name" href="([^"]+)"`).FindAllStringSubmatch(front.Body, -1)
	reached := map[string]bool{}
	for _, link := range links {
		address := html.UnescapeString(link[1])
		var report struct{ Groups []struct{ Group string } }
		if err := json.Unmarshal([]byte(s.Want(s.Get("/api/v1"+address), 200).Body), &report); err != nil {
			t.Fatal(err)
		}
		name := report.Groups[0].Group
		reached[name] = true
		planned, apply := s.Plan(name, "action=reset&mode=latest")
		for _, page := range []webtest.Reply{front, s.Want(s.Get(address), 200, "commit <tspan>4</tspan>"), planned, s.Get("/topic?name=orders")} {
			if strings.Contains(page.Body, "<b>x") || strings.Contains(page.Body, "\x1b") {
				t.Fatalf("a name is not text in:\n%s", page.Body)
			}
		}
		s.Want(s.Do("POST", "/apply", apply), 200, "Done.")
		s.wantCommit(name, 10)
	}
	for _, name := range names {
		if !reached[name] {
			t.Errorf("no link leads to %q", name)
		}
	}
}

func TestSearchesAndPagesManyGroups(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 250 {
		names = append(names, fmt.Sprintf("Group-%03d", i))
	}
	s := monitored(t, names, web.Access{})
	s.Await("/", 200, "1–100 of 250")
	for path, want := range map[string]int{"/": 100, "/?page=3": 50, "/?page=99": 50, "/?q=group-24": 10, "/?q=ORDERS": 100, "/?verdict=stuck": 0} {
		if got := strings.Count(s.Get(path).Body, `class="name"`); got != want {
			t.Errorf("%s lists %d groups, want %d", path, got, want)
		}
	}
	s.Want(s.Get("/topic?name=orders"), 200, "Read by 250 groups")
	s.Want(s.Get("/topic?name=absent"), 200, "No group reads this topic")
	s.Want(s.Get("/group?name=absent"), 404, "There is no such group")
	s.Want(s.Get("/api/v1/group?name=absent"), 404, `"groups":[]`)
	s.Want(s.Get("/api/v1/group"), 400, "name the group")
}

func TestSaysWhenItIsBlind(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	kafka.Commit("billing", 0)
	kafka.Options.Timeout = 2 * time.Second
	s, _ := webtest.Serve(t, webtest.Options(kafka))
	s.Await("/readyz", 200)
	s.Await("/", 200, "Every group is keeping up")
	kafka.Broker.Stop()
	s.Await("/readyz", 503)
	s.Want(s.Get("/healthz"), 200)
	for _, path := range []string{"/", "/group?name=billing", "/topic?name=orders"} {
		if page := s.Want(s.Get(path), 200, "cannot read the cluster", "billing", ">unknown<"); strings.Contains(page.Body, "keeping up") {
			t.Errorf("%s reads as healthy:\n%s", path, page.Body)
		}
	}
	s.Want(s.Get("/api/v1/groups"), 200, `"verdict":"unknown"`, `"lag":null`, `"reachable":false`)
	s.Want(s.Get("/api/v1/group?name=other"), 503, "is not known")
	kafka.Broker.Restart()
	s.Await("/", 200, "Every group is keeping up")
}

func TestShowsTheRiskFromRetentionBytes(t *testing.T) {
	t.Parallel()
	s := monitored(t, nil, web.Access{})
	s.kafka.CreateTopic("small", "retention.bytes", "1000")
	s.kafka.ProduceTo("small", 0, 100)
	s.kafka.CommitTo("billing", "small", 0)
	s.Await("/group?name=billing", 200, ">at risk<", "--set retention.bytes=BYTES", "tidemark group describe billing --watch -b kafka:9092")
	s.Want(s.Get("/topic?name=small"), 200, ">at risk<")
}

func TestOnlyAGroupInTroubleGetsAReasonAndAdvice(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{})
	front := s.Await("/", 200, "Every group is keeping up")
	for _, page := range []webtest.Reply{front, s.Want(s.Get("/group?name=billing"), 200)} {
		if strings.Contains(page.Body, `billing</a><p class="why">`) || strings.Contains(page.Body, "What to do") || strings.Contains(page.Body, "may be deleted") {
			t.Errorf("a healthy group reads as troubled:\n%s", page.Body)
		}
	}
	s.kafka.Advance(time.Hour)
	s.Await("/", 200, ">stopped<", `billing</a><p class="why">`)
	s.Want(s.Get("/group?name=billing"), 200, "What to do", "may be deleted")
}

func TestTheRecordPageSaysWhyThereIsNothingToRead(t *testing.T) {
	t.Parallel()
	s := monitored(t, nil, web.Access{ShowRecords: true})
	for commit, want := range map[int64]string{10: "There is nothing to read.", 99: "past the end of the log, at 10"} {
		s.kafka.Commit("billing", commit)
		s.Want(s.Get("/record?name=billing&partition=orders:0"), 200, want)
	}
	s.Want(s.Get("/record?name=billing&partition=orders:1"), 200, "no commit here", "There is nothing to read.")
}

func TestEventsArePagedOnTheGroupsPageAndInTheAPI(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Embedded(t)
	opts := webtest.Options(kafka)
	kafka.Options.DataDir = opts.DataDir
	for offset := int64(60); offset >= 0; offset-- {
		kafka.Commit("billing", offset)
		kafka.Sample()
	}
	kafka.Stop()
	s, _ := webtest.Serve(t, opts)
	newest := s.Await("/group?name=billing", 200, "from 1 to 0.", "older-events").Body
	older := regexp.MustCompile(`id="older-events" class="button" href="([^"#]+)`).FindStringSubmatch(newest)[1]
	oldest := s.Want(s.Get(html.UnescapeString(older)), 200, "from 60 to 59.", "newest-events").Body
	if n := len(regexp.MustCompile(`<p>[^<]*went back by`).FindAllString(newest+oldest, -1)); n != 60 {
		t.Errorf("the two pages have %d rewinds", n)
	}
	s.Want(s.Get("/api/v1/events?kind=rewind&limit=1"), 200, `"partitions":[{"topic":"orders","partition":0,"from":1,"to":0}]`, `"next":"`)
	s.Want(s.Get("/api/v1/events?since=2100-01-01T00:00:00Z"), 200, `{"events":[],"errors":[`)
	for _, mistake := range []string{"limit=0", "kind=jumps", "since=soon", "before=1", "name=a&name=b"} {
		s.Want(s.Get("/api/v1/events?"+mistake), 400, `"errors":["`)
	}
}
