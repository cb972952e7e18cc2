package differential

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// script sends seeded requests to one broker and writes down what comes back. Its
// choices depend on the seed and on earlier answers alone, so two brokers that
// behave alike give the same transcript. Whatever Kafka does in the background, the
// script waits for before its next step.
type script struct {
	t        *testing.T
	rng      *rand.Rand
	versions versions
	addr     string
	conn     *conn
	name     string // of the group, and the start of every other name
	lines    []string

	topics     []*topic
	barriers   int
	members    []*member
	leader     *member
	consumers  []*consumer
	idempotent *producer
	inTxn      []*producer
}

func newScript(t *testing.T, addr, name string, seed uint64, v versions) *script {
	s := &script{t: t, rng: rand.New(rand.NewPCG(seed, 0)), versions: v, addr: addr, conn: dial(t, addr, "script"), name: name}
	s.setUpTopics()
	s.setUpMembers()
	s.setUpConsumers()
	return s
}

func (s *script) say(format string, args ...any) {
	s.lines = append(s.lines, strings.ReplaceAll(fmt.Sprintf(format, args...), s.name, "$"))
}

// chance is true once in n times.
func (s *script) chance(n int) bool { return s.rng.IntN(n) == 0 }

func pick[T any](s *script, choices ...T) T { return choices[s.rng.IntN(len(choices))] }

// rarely returns usual, or once in n times one of the others.
func rarely[T any](s *script, n int, usual T, others ...T) T {
	if s.chance(n) {
		return pick(s, others...)
	}
	return usual
}

// versionIn picks a version that both brokers have, within bounds.
func (s *script) versionIn(key kmsg.Key, oldest, newest int16) int16 {
	oldest, newest = max(oldest, s.versions[key][0]), min(newest, s.versions[key][1])
	if oldest > newest {
		s.t.Fatalf("the brokers share no suitable version of %s", key.Name())
	}
	return oldest + int16(s.rng.IntN(int(newest-oldest)+1))
}

func (s *script) versionFrom(key kmsg.Key, oldest int16) int16 {
	return s.versionIn(key, oldest, math.MaxInt16)
}

func (s *script) version(key kmsg.Key) int16 { return s.versionFrom(key, 0) }

func send[R kmsg.Response](s *script, req kmsg.Request) R {
	s.t.Helper()
	if key := kmsg.Key(req.Key()); key == kmsg.Produce || key == kmsg.TxnOffsetCommit {
		verifying.Lock()
		defer verifying.Unlock()
	}
	resp, err := s.conn.roundTrip(req)
	if err != nil {
		s.fail("%s v%d: %v", kmsg.NameForKey(req.Key()), req.GetVersion(), err)
	}
	return resp.(R)
}

// verifying keeps two scripts' transactional writes apart. Kafka verifies those that come together
// in one batch, and gives them all the error codes that suit the version of the first.
var verifying sync.Mutex

func (s *script) fail(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(tail(s.lines), "\n"))
}

func tail(lines []string) []string { return lines[max(0, len(lines)-*contextLines):] }

// until polls for a condition, which must draw no random numbers.
func (s *script) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.fail("gave up waiting for %s", what)
		}
	}
}

// sorted joins parts of a response whose order means nothing.
func sorted(parts []string) string {
	slices.Sort(parts)
	return "[" + strings.Join(parts, ", ") + "]"
}
