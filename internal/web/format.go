package web

import (
	"fmt"
	"hash/fnv"
	"html/template"
	"strconv"
	"strings"
	"time"

	"example.com/tidemark/internal/lag"
	"example.com/tidemark/internal/text"
)

const unknown = "–"

var formats = template.FuncMap{
	"link":      link,
	"safe":      text.Safe,
	"safeLines": text.SafeLines,
	"duration":  text.Duration,
	"plural":    text.Plural[int],
	"number":    func(n int) string { return text.Count(int64(n)) },
	"count":     count,
	"unread":    unread,
	"timeLag":   timeLag,
	"rate":      rate,
	"totals":    newTotals,
	"tone":      tone,
	"spark":     sparkline,
	"logBar":    newLogBar,
	"marks":     marks,
	"total":     text.Count,
	"key":       key,
	"ranges":    ranges,
	"words":     func(word any) string { return strings.ReplaceAll(fmt.Sprint(word), "_", " ") },
	"stamp":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"positive":  func(n *int64) bool { return n != nil && *n > 0 },
	"percent":   func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
	"relative":  relative,
}

func count(n *int64) string {
	if n == nil {
		return unknown
	}
	return text.Count(*n)
}

func unread(n *int64, exact bool) string {
	if n != nil && !exact {
		return "≤ " + count(n)
	}
	return count(n)
}

func timeLag(seconds *lag.Seconds, exact bool) string {
	switch {
	case seconds == nil:
		return unknown
	case !exact:
		return "~" + text.Duration(seconds.Duration())
	}
	return text.Duration(seconds.Duration())
}

func rate(perSecond *float64) string {
	switch {
	case perSecond == nil:
		return unknown
	case *perSecond > 0 && *perSecond < 0.1:
		return "< 0.1/s"
	case *perSecond > 0 && *perSecond < 10:
		return fmt.Sprintf("%.1f/s", *perSecond)
	}
	return text.Count(int64(*perSecond+0.5)) + "/s"
}

func relative(now, t time.Time) string {
	if t.After(now) {
		return "in " + text.Duration(t.Sub(now))
	}
	return text.Duration(now.Sub(t).Truncate(time.Second)) + " ago"
}

// tone is the colour of a verdict, as a class.
func tone(v lag.Verdict) string {
	switch {
	case v == lag.OK:
		return "good"
	case v == lag.Unknown:
		return "unknown"
	case v >= lag.Stopped:
		return "bad"
	}
	return "warn"
}

// key makes an element's id from any names, so that a refresh can tell a row that moved from a new one.
func key(names ...any) string {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%#v", names)
	return "k" + strconv.FormatUint(hash.Sum64(), 36)
}

// ranges writes ascending partitions as 0–3, 7.
func ranges(partitions []int32) string {
	var runs []string
	for start, i := 0, 0; i < len(partitions); i++ {
		if i+1 < len(partitions) && partitions[i+1] == partitions[i]+1 {
			continue
		}
		run := fmt.Sprint(partitions[start])
		if i > start {
			run += fmt.Sprint("–", partitions[i])
		}
		runs, start = append(runs, run), i+1
	}
	return strings.Join(runs, ", ")
}
