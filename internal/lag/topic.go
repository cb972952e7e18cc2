package lag

// OnTopic returns the group's rows on one topic, with the figures and the verdict of those alone.
// It has no reason, members or expiry.
func (g *Group) OnTopic(topic string) Group {
	part := Group{Name: g.Name, Type: g.Type, State: g.State}
	for _, r := range g.Rows {
		if r.Topic == topic {
			part.Rows = append(part.Rows, r)
		}
	}
	if part.sum(); len(part.Rows) == 0 {
		part.Verdict = Unknown
	}
	return part
}
