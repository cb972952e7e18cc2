package lag

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// maybe returns a value two times in three.
func maybe[T any](random *rand.Rand, value T) *T {
	if random.IntN(3) == 0 {
		return nil
	}
	return &value
}

func randomRow(random *rand.Rand, p *Position) Row {
	count := func() *int64 { return maybe(random, (random.Int64()-random.Int64())>>random.IntN(64)) }
	age := func() *Seconds { return maybe(random, toSeconds(time.Duration(random.Int64()>>random.IntN(64)))) }
	r := Row{
		Topic: p.Log.Topic, Partition: p.Log.Partition, Lag: count(), Unread: count(), Lost: count(),
		TimeLag: age(), TimeLagMin: age(), TimeLagMax: age(), Waited: age(),
		UnreadExact: random.IntN(2) == 0, TimeLagExact: random.IntN(2) == 0,
		LossAt:  maybe(random, time.UnixMilli(random.Int64N(250e12)).UTC()),
		Verdict: Verdicts()[random.IntN(len(Verdicts()))], Cause: Cause(random.IntN(len(causeNames))),
		Error:       maybe(random, []string{"", "refused"}[random.IntN(2)]),
		ProduceRate: float64(random.Float32()), ConsumeRate: float64(random.Float32()),
		wait: time.Duration(random.Int64()), filled: max(random.NormFloat64(), 0),
	}
	if p.Committed != NoCommit {
		r.Committed = &p.Committed
	}
	if r.setOwner(p.Owner); p.Log.Err == nil {
		r.setBounds(p.Log)
	}
	return r
}

func TestPackedRowsUnpackAsTheyWere(t *testing.T) {
	random, filled := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	owners := []*Member{nil, {ID: "a", ClientID: "b", Host: "c"}, {ID: "d"}}
	var e Evaluator
	var buffer RowBuffer
	for range 200 {
		state := GroupState{Positions: make([]Position, random.IntN(20))}
		e.rows = make([]Row, len(state.Positions))
		for i := range state.Positions {
			log := &Log{Topic: "orders", Partition: int32(i), Start: 1, LastStable: 2, HighWatermark: 3}
			if random.IntN(5) == 0 {
				log.Err = errors.New("no leader")
			}
			state.Positions[i] = Position{Log: log, Committed: max(random.Int64()-1<<61, NoCommit), Owner: owners[random.IntN(3)]}
			e.rows[i] = randomRow(random, &state.Positions[i])
			for field, value := range reflect.ValueOf(e.rows[i]).Fields() {
				filled[field.Name] = filled[field.Name] || !value.IsZero()
			}
		}
		packed := e.Pack(&state)
		if diff := cmp.Diff(e.rows, packed.Unpack(&buffer), cmp.AllowUnexported(Row{})); diff != "" {
			t.Fatal(diff)
		}
		if got := packed.Positions(); !reflect.DeepEqual(got, state.Positions) {
			t.Fatalf("got the positions %+v, want %+v", got, state.Positions)
		}
	}
	for name, isFilled := range filled {
		if !isFilled {
			t.Errorf("Row.%s must be packed, and given a value in this test", name)
		}
	}
}
