package alert

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/monitor"
	"example.com/tidemark/internal/text"
)

// What an alert is about.
const (
	groupAlert       = "group"
	expiredAlert     = "offsets_expired"
	blindAlert       = "blind"
	partlyBlindAlert = "partly_blind"
	testAlert        = "test"
)

const (
	firing   = "firing"
	resolved = "resolved"
)

const (
	warning  = "warning"
	critical = "critical"
)

// notice says that an alert is firing or resolved, in the shape that a webhook receives.
type notice struct {
	// ID is the same for all notices of one alert, from firing to resolved.
	ID      string       `json:"id"`
	Status  string       `json:"status"`
	Alert   string       `json:"alert"`
	Group   *string      `json:"group"`
	Verdict *lag.Verdict `json:"verdict"`
	// Previous is the verdict that was announced before this worse one.
	Previous  *lag.Verdict `json:"previous_verdict"`
	Severity  string       `json:"severity"`
	Summary   string       `json:"summary"`
	Reason    string       `json:"reason"`
	StartedAt time.Time    `json:"started_at"`
	EndedAt   *time.Time   `json:"ended_at"`
	// Confirms is set when a certain skip follows a doubtful one. It is stored, and not sent.
	Confirms bool `json:"confirms,omitempty"`

	newest time.Time // of the skips that it tells of
}

// milder returns the alert as it was announced before n made it worse, if n did.
func (n notice) milder() (before notice, worsened bool) {
	switch before = n; {
	case n.Previous != nil:
		before.Verdict, before.Severity = n.Previous, severity(*n.Previous)
	case n.Confirms:
		before.Severity = warning
	}
	return before, n.Previous != nil || n.Confirms
}

// incident is an alert that is firing, or waiting out its hold time.
type incident struct {
	// Notice is as it was last announced, or as it would be.
	Notice    notice    `json:"notice"`
	Announced bool      `json:"announced"`
	ClearAt   time.Time `json:"clear_at,omitzero"` // since when the trouble has been absent
	ToldAt    time.Time `json:"told_at,omitzero"`  // when skips were last told of
}

// machine decides what one route is told. It does no I/O and has no clock.
type machine struct {
	Incidents map[string]*incident `json:"incidents"`
	Outbox    []notice             `json:"outbox"`

	route   *route
	changed bool
}

// keyOf escapes the name, since a JSON key cannot hold every byte.
func keyOf(alert, group string) string { return alert + "/" + url.QueryEscape(group) }

func groupOf(key string) string {
	_, escaped, _ := strings.Cut(key, "/")
	group, _ := url.QueryUnescape(escaped) // keyOf escaped it
	return group
}

// step takes in a snapshot. An incident whose subject could not be read is left unchanged.
func (m *machine) step(s *monitor.Snapshot) {
	troubles := m.route.troubles(s)
	for _, key := range slices.Sorted(maps.Keys(troubles)) {
		m.raise(key, troubles[key], s.At.UTC())
	}
	for _, key := range slices.Sorted(maps.Keys(m.Incidents)) {
		if _, still := troubles[key]; still {
			continue
		}
		i := m.Incidents[key]
		m.resolve(key, i, m.route.outcome(s, groupOf(key), i, troubles), s.At.UTC())
	}
}

func (m *machine) raise(key string, n notice, now time.Time) {
	i := m.Incidents[key]
	if i == nil {
		id := sha256.Sum256(fmt.Append(nil, key, now.UnixNano()))
		i = &incident{Notice: notice{ID: fmt.Sprintf("%x", id[:8]), StartedAt: now.Truncate(time.Millisecond)}}
		m.Incidents[key], m.changed = i, true
	}
	if !i.ClearAt.IsZero() {
		i.ClearAt, m.changed = time.Time{}, true
	}
	if i.Notice.StartedAt.After(now) { // the clock was put back
		i.Notice.StartedAt, m.changed = now.Truncate(time.Millisecond), true
	}
	if n.Alert == skippedAlert && i.Announced {
		m.retell(i, n, now)
	} else if n.Alert == skippedAlert {
		i.ToldAt = now
	}
	if i.Announced && (n.Verdict == nil || *n.Verdict <= *i.Notice.Verdict) {
		return
	}
	n.ID, n.Status, n.StartedAt = i.Notice.ID, firing, i.Notice.StartedAt
	if i.Announced {
		n.Previous = i.Notice.Verdict
	}
	i.Notice = n
	i.Notice.Previous = nil
	// A loss does not wait: the consumer may jump past it before the next sample.
	lost := n.Alert == expiredAlert || n.Alert == skippedAlert || (n.Verdict != nil && *n.Verdict == lag.DataLost)
	if i.Announced || lost || now.Sub(n.StartedAt) >= m.route.hold {
		i.Announced = true
		m.post(n)
	}
}

// resolve ends an incident whose trouble has been absent for the hold time. An empty
// outcome means that it is not known whether the trouble is over.
func (m *machine) resolve(key string, i *incident, outcome string, now time.Time) {
	switch {
	case outcome == "":
		m.changed, i.ClearAt = m.changed || !i.ClearAt.IsZero(), time.Time{}
		return
	case i.ClearAt.IsZero() || i.ClearAt.After(now):
		i.ClearAt, m.changed = now, true
	}
	if i.Announced && now.Sub(i.ClearAt) < m.route.hold {
		return
	}
	delete(m.Incidents, key)
	if n := i.Notice; i.Announced {
		n.Status, n.Reason, n.EndedAt = resolved, outcome, &now
		m.post(n)
	}
}

func (m *machine) post(n notice) {
	m.Outbox, m.changed = append(m.Outbox, n), true
}

// troubles returns all that is wrong in a snapshot, by key.
func (r *route) troubles(s *monitor.Snapshot) map[string]notice {
	troubles := map[string]notice{}
	var unreadable []*monitor.Group
	for _, g := range s.Groups {
		if !r.groups.Picks(g.Name) || g.Ignored {
			continue
		}
		if g.Unreadable {
			unreadable = append(unreadable, g)
		}
		if !g.Provisional && slices.Contains(r.verdicts, g.Verdict) {
			troubles[keyOf(groupAlert, g.Name)] = groupNotice(g)
		}
		if len(g.Skips) > 0 {
			if n, found := r.skippedNotice(g, s.At); found {
				troubles[keyOf(skippedAlert, g.Name)] = n
			}
		}
	}
	for _, e := range s.Expired {
		if r.groups.Picks(e.Group) && !s.Ignores(e.Group) {
			troubles[keyOf(expiredAlert, e.Group)] = notice{
				Alert: expiredAlert, Group: &e.Group, Severity: critical, Summary: "Group " + text.Safe(e.Group) + " has lost its offsets",
				Reason: e.Text + r.wayBack("To plan restoring them", e.Group, e.Partitions, e.AsOf),
			}
		}
	}
	switch {
	case !r.blind:
	case !s.Reachable:
		troubles[keyOf(blindAlert, "")] = notice{Alert: blindAlert, Severity: critical, Summary: "Tidemark cannot read the cluster", Reason: s.Problem}
	case len(unreadable) > 0 || s.MayLackGroups:
		summary := "Tidemark cannot list all groups"
		if len(unreadable) > 0 {
			summary = "Tidemark cannot fully read " + text.Plural(len(unreadable), "group")
		}
		reason := strings.Join(s.Errors[:min(len(s.Errors), 3)], "; ")
		troubles[keyOf(partlyBlindAlert, "")] = notice{Alert: partlyBlindAlert, Severity: warning, Summary: summary, Reason: reason}
	}
	return troubles
}

func groupNotice(g *monitor.Group) notice {
	return notice{
		Alert: groupAlert, Group: new(g.Name), Verdict: new(g.Verdict), Severity: severity(g.Verdict),
		Summary: fmt.Sprintf("Group %s: %s", text.Safe(g.Name), g.Verdict), Reason: g.Reason,
	}
}

func severity(v lag.Verdict) string {
	if v.Severity() == lag.Critical {
		return critical
	}
	return warning
}

// outcome says how a trouble that a snapshot does not show has ended, or nothing
// if it may be going on.
func (r *route) outcome(s *monitor.Snapshot, group string, i *incident, troubles map[string]notice) string {
	g := s.Group(group)
	_, expired := troubles[keyOf(expiredAlert, group)]
	switch {
	case !s.Reachable:
		return ""
	case i.Notice.Alert == blindAlert:
		return "The cluster can be read again."
	case i.Notice.Alert == partlyBlindAlert:
		return "All groups can be read again."
	case !r.groups.Picks(group):
		return "The group is no longer routed here."
	case s.Ignores(group):
		return "The group is now ignored."
	case i.Notice.Alert == expiredAlert && g != nil && g.Lag != nil && s.At.Sub(i.Notice.StartedAt) <= monitor.ExpiryShown:
		return "The group has commits now. What it skipped is not brought back."
	case i.Notice.Alert == expiredAlert:
		return "The offsets were not restored, and are no longer followed."
	case expired:
		return "" // its backlog is still there, only unseen
	case g == nil:
		return "The group no longer exists, or is no longer watched."
	case i.Notice.Alert == skippedAlert:
		return skippedOutcome(g)
	case g.Unreadable || g.Provisional || g.Verdict == lag.Unknown || g.Verdict > *i.Notice.Verdict:
		return ""
	}
	return recovery(g, i)
}

// recovery says how a group got over a verdict.
func recovery(g *monitor.Group, i *incident) string {
	loss := ""
	if i.Notice.Verdict.Severity() == lag.Critical && g.LostTotal > 0 {
		loss = fmt.Sprintf(" In all it has lost %s.", text.Plural(g.LostTotal, "offset"))
	}
	if skipped := endedBySkip(g, i.Notice.StartedAt); skipped != "" {
		return skipped + loss
	}
	return fmt.Sprintf("It is now %s. %s%s", g.Verdict, g.Reason, loss)
}

// active returns what is firing, in a fixed order.
func (m *machine) active() []notice {
	var notices []notice
	for _, key := range slices.Sorted(maps.Keys(m.Incidents)) {
		if i := m.Incidents[key]; i.Announced {
			notices = append(notices, i.Notice)
		}
	}
	return notices
}
