package browser_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tidemark/internal/monitor/monitortest"
	"example.com/tidemark/test/harness"
)

func (b *tab) apply(url, group, form string) {
	b.open(url + "/change?name=" + group + "&mode=latest")
	b.press(form + " button")
	b.press("#apply")
}

func TestChangesThatKafkasACLsRefuse(t *testing.T) {
	kafka := harness.StartKafka(t, harness.Topic("orders", 1), harness.Topic("secrets", 1), harness.Setting("allow.everyone.if.no.acl.found", "true"),
		harness.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"))
	ctx, admin := harness.Context(t), kafka.Admin(t)
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 0, -1)
	offsets.AddOffset("secrets", 0, 0, -1)
	if err := errors.Join(
		kafka.Client(t).ProduceSync(ctx, &kgo.Record{Topic: "orders"}, &kgo.Record{Topic: "secrets"}).FirstErr(),
		admin.CommitAllOffsets(ctx, "billing", offsets), admin.CommitAllOffsets(ctx, "guarded", offsets),
	); err != nil {
		t.Fatal(err)
	}
	// To commit takes READ on the group and on the topic. An ACL that allows anything else on them ends the default.
	acls := kadm.NewACLs().Topics("secrets").Groups("guarded").ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ANONYMOUS").Operations(kadm.OpDescribe)
	if _, err := admin.CreateACLs(ctx, acls); err != nil {
		t.Fatal(err)
	}
	for group, want := range map[string]error{"billing": kerr.TopicAuthorizationFailed, "guarded": kerr.GroupAuthorizationFailed} {
		harness.EventuallyEqual(t, "the ACLs to hold", true, func() bool { return errors.Is(admin.CommitAllOffsets(ctx, group, offsets), want) })
	}

	url, b := startMonitor(t, []string{kafka.Addr()}), openTab(t)
	b.apply(url, "guarded", "#reset")
	b.awaitText("#outcome", "Nothing was changed.")
	b.awaitText("main", "GROUP_AUTHORIZATION_FAILED")
	b.await(`document.querySelector("#again") && !document.querySelector("#undo")`)
	b.look("refused")

	b.apply(url, "billing", "#reset")
	b.awaitText("#outcome", "Only partly done.")
	b.awaitText("#steps", "TOPIC_AUTHORIZATION_FAILED")
	b.await(`document.querySelectorAll("#steps .pill.good").length === 1 && document.querySelectorAll(".unmoved").length === 1 && !document.querySelector("#again")`)
	b.look("partly-done")
	b.press("#undo")
	b.press("#apply")
	b.awaitText("#outcome", "Done.")
}

func TestAChangeThatIsNotConfirmed(t *testing.T) {
	kafka := monitortest.Fake(t)
	kafka.Commit("billing", 0)
	kafka.Fake.ControlKey(kmsg.DeleteGroups.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.DeleteGroupsResponse) // acknowledged, and not done
		resp.Groups = []kmsg.DeleteGroupsResponseGroup{{Group: "billing"}}
		return resp, nil, true
	})
	url, b := startMonitor(t, kafka.Addrs), openTab(t)
	b.apply(url, "billing", "#delete")
	b.awaitText("#outcome", "Not confirmed.")
	b.await(`document.querySelector("#undo") && !document.querySelector("#again")`)
	b.look("not-confirmed")
	b.open(url + "/activity")
	b.awaitText("#changes", "unknown")
}
