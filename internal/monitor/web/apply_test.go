package web_test

import (
	"strings"
	"testing"

	"example.com/tidemark/internal/change/changetest"
	"example.com/tidemark/internal/change/journal"
	"example.com/tidemark/internal/monitor/web"
)

func TestAppliesExactlyThePlanShownAndOnlyOnce(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	page, toEnd := s.Plan("billing", "action=reset&mode=latest")
	s.Want(page, 200, "Nothing has changed yet", "It skips <b>6</b>")
	s.wantCommit("billing", 4)
	s.produce(1)
	_, stale := s.Plan("billing", "action=reset&mode=shift&value=-1")

	s.Want(s.Do("POST", "/apply", toEnd), 200, "Done.")
	s.wantCommit("billing", 10) // the end that was shown, not the end as it is now
	s.Want(s.Do("POST", "/apply", stale), 200, "Nothing was changed.", "out of date")
	_, back := s.Plan("billing", "action=undo&id=1")
	s.Want(s.Do("POST", "/apply", back), 200, "Done.")
	s.Want(s.Do("POST", "/apply", toEnd), 200, "Done.")
	s.wantCommit("billing", 4)
	s.Want(s.Do("POST", "/apply", "id=made-up"), 410)

	page, skip := s.Plan("billing", "action=skip&partition=orders:0")
	if strings.Contains(page.Body, "secret") {
		t.Fatalf("a record is shown without --show-records:\n%s", page.Body)
	}
	s.Want(s.Do("POST", "/apply", skip), 200, "Done.")
	_, remove := s.Plan("billing", "action=delete")
	s.Want(s.Do("POST", "/apply", remove), 200, "Change 4", "Done.")
	s.Await("/group?name=billing", 200, "no longer exists")
	s.Want(s.Get("/change?name=billing"), 200, "<b>delete</b>", ">Change 4<", "undone by 2")
	_, undo := s.Plan("billing", "action=undo&id=4")
	s.Want(s.Do("POST", "/apply", undo), 200, "Done.")
	s.wantCommit("billing", 5)

	for form, want := range map[string]string{
		"action=reset&mode=time&value=03/04/2026": "03/04/2026", "action=reset&mode=offset&value=-1": "is not an offset", "action=reset&mode=offset&value=1e3": "whole number",
		"action=reset&mode=earliest&value=2h": "takes no value", "action=skip&partition=orders": "one partition", "action=undo": "by its number",
	} {
		page, _ := s.Plan("billing", form)
		s.Want(page, 400, want)
	}
}

func TestAChangeThatHasExpiredFromTheSharedJournalIsPerhapsUndone(t *testing.T) {
	t.Parallel()
	s := monitored(t, []string{"billing"}, web.Access{AllowWrites: true})
	changetest.New(t, s.kafka.Broker.Addr()).ShareJournal()
	_, toEnd := s.Plan("billing", "action=reset&mode=latest")
	s.Want(s.Do("POST", "/apply", toEnd), 200, "Done.")
	if page := s.Want(s.Get("/activity"), 200, "<b>reset</b>"); strings.Contains(page.Body, "perhaps undone") {
		t.Errorf("a fresh change is in doubt:\n%s", page.Body)
	}
	ends, err := s.kafka.Admin.ListEndOffsets(t.Context(), journal.TopicName)
	s.kafka.Must(err)
	_, err = s.kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	s.kafka.Must(err)
	s.restart()
	s.Want(s.Get("/activity"), 200, "perhaps undone")
}
