package web_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/internal/monitor/web"
	"example.com/tidemark/internal/monitor/web/webtest"
)

const applyButton = "Apply this plan"

func TestTimesAreInTheBrowsersZone(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	s.Want(s.Get("/change?name=billing", "Cookie: tidemark_zone=Asia/Tokyo"), 200, "<b>Asia/Tokyo</b>", `name="zone" value="Asia/Tokyo"`)
	s.Want(s.Get("/change?name=billing", "Cookie: tidemark_zone=local"), 200, "<b>UTC</b>")
	plan := func(zone, value string) webtest.Reply {
		page, _ := s.Plan("billing", "action=reset&mode=time&zone="+zone+"&value="+url.QueryEscape(value))
		return page
	}
	for _, value := range []string{"2020-03-01 22:00", "2020-03-01 22:00 local", "2020-03-01 13:00 UTC"} {
		if page := s.Want(plan("Asia/Tokyo", value), 200, "2020-03-01 22:00:00 JST"); strings.Contains(page.Body, "future") {
			t.Errorf("%s is taken for the future", value)
		}
	}
	s.Want(plan("", "2020-03-01 22:00"), 200, "2020-03-01 22:00:00 UTC")
	s.Want(plan("", "22:00 local"), 400, "time zone is not known")
	s.Want(plan("Asia/Tokyo", "2100-01-01 09:00"), 200, "That time is in the future")
}

func TestNoFormIsADeadEnd(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	page, _ := s.Plan("billing", "action=reset&scope=orders:0&mode=shift&value=1,00")
	s.Want(page, 400, "whole number", `value="1,00"`, `value="shift" selected`, "<option selected>orders:0<")
	page, _ = s.Plan("billing", "action=skip&partition=orders:0&dead-letter=absent")
	s.Want(page, page.Status, `id="mistake"`, `value="absent"`)
	page, _ = s.Plan("billing", "action=reset&mode=offset&value=1,000")
	s.Want(page, 200, "It skips <b>6</b>", "Edit the form")

	s.kafka.Commit("billing", 5)
	stale := s.Want(s.Submit(page, applyButton), 200, "Nothing was changed.")
	again := s.Want(s.Submit(stale, "Plan again"), 200, "It skips <b>5</b>")
	s.kafka.Advance(time.Hour)
	expired := s.Want(s.Submit(again, applyButton), 410, "it has expired")
	s.wantCommit("billing", 5)
	s.Want(s.Submit(s.Submit(expired, "Plan again"), applyButton), 200, "Done.")
}

func TestASkipHoldsToTheRecordShown(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true, ShowRecords: true})
	record := s.Get("/record?name=billing&partition=orders:0")
	plan, _ := s.Plan("billing", "action=skip&partition=orders:0")
	s.kafka.Commit("billing", 5)
	s.Want(s.Submit(record, "Plan to skip it"), 502, "at offset 5, not 4")
	s.Want(s.Submit(s.Submit(plan, applyButton), "Plan again"), 502, "at offset 5, not 4")
}

func TestAChangeOutlastsItsGroupAndARestart(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true, UserHeader: "X-User"})
	s.Await("/", 200, "billing")
	s.Header.Set("X-User", "alice")
	_, apply := s.Plan("billing", "action=delete")
	done := s.Do("POST", "/apply", apply+"&reason=retired")
	s.restart()
	s.Header.Set("X-User", "bob")
	s.Want(s.Get(done.Path), 200, "Change 1", "Done.", "By alice", "retired", "<time")
	activity := s.Await("/activity", 200, "<b>delete</b>", "Change 1</a> by alice", "alice", "retired", ">deleted<", `href="/group?name=billing"`)
	s.Want(s.Submit(s.Submit(activity, "Undo…"), applyButton), 200, "Done.", "By bob")
	s.wantCommit("billing", 4)
	s.Want(s.Get(done.Path), 200, "since undone by 2")
}

func TestAnEventLeadsToThePlanThatTakesItBack(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	s.Await("/group?name=billing", 200, "data-stops")
	s.kafka.Commit("billing", 1)
	page := s.Await("/group?name=billing", 200, `class="mark rewind"`, "back to before this")
	s.Want(s.Submit(s.Submit(page, "back to before this"), applyButton), 200, "Done.")
	s.wantCommit("billing", 4)
}

func TestChangesArePagedAndDamageIsReported(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	for i := range 22 {
		_, apply := s.Plan("billing", fmt.Sprint("action=reset&mode=offset&value=", i%2))
		s.Want(s.Do("POST", "/apply", apply), 200, "Done.")
	}
	entries, _ := filepath.Glob(filepath.Join(s.journal.Dir(), "*.json"))
	s.kafka.Must(os.WriteFile(entries[0], []byte("{"), 0o600))
	for _, path := range []string{"/activity?", "/change?name=billing&"} {
		s.Want(s.Get(path), 200, "1–20 of 21", ">Change 22<", filepath.Base(entries[0]))
		s.Want(s.Get(path+"page=2"), 200, ">Change 2<")
	}
}

func TestAnApplyThatHangsHoldsUpNoOtherGroup(t *testing.T) {
	t.Parallel()
	kafka := monitortest.Fake(t)
	kafka.Produce(0, 10)
	kafka.Commit("slow", 4)
	kafka.Commit("quick", 4)
	opts := webtest.Options(kafka)
	opts.HTTP.AllowWrites = true
	s, _ := webtest.Serve(t, opts)
	_, slow := s.Plan("slow", "action=delete")
	hanging, release, done := make(chan struct{}), make(chan struct{}), make(chan webtest.Reply)
	kafka.Fake.ControlKey(kmsg.DeleteGroups.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		kafka.Fake.DropControl()
		close(hanging)
		kafka.Fake.SleepControl(func() { <-release })
		return nil, nil, false
	})
	go func() { done <- s.Do("POST", "/apply", slow) }()
	<-hanging
	plan, _ := s.Plan("quick", "action=reset&mode=latest")
	quick := s.Submit(plan, applyButton)
	close(release)
	s.Want(<-done, 200, "Done.")
	s.Want(quick, 200, "Done.")
}

func TestAPlanNamesItsGroupAndSetsItsWarningsApart(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	const warning = "The group seems to be running"
	plan, _ := s.Plan("billing", "action=reset&mode=latest")
	s.Want(plan, 200, "Plan for</span> billing", `<p class="notice warn">`+warning)
	done := s.Want(s.Submit(plan, applyButton), 200, "Change 1 to</span> billing", "<li>"+warning)
	if n := strings.Count(plan.Body+done.Body, warning); n != 2 {
		t.Errorf("the two pages have the warning %d times", n)
	}
}
