package consumer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tidemark/internal/cluster/inflate"
)

// session is one franz-go client with the loops that drive it. Such a client
// cannot join a group again after leaving, so a consumer that has to give up
// its partitions starts a new session.
type session struct {
	c      *Consumer
	client *kgo.Client
	memory *memoryLimit

	ctx   context.Context // ends when the loops must stop
	stop  context.CancelFunc
	abort context.CancelFunc // fails every request of the client
	loops sync.WaitGroup

	fetcher, locator chan struct{} // wake those loops

	// updatingFetch keeps a partition from being assigned anew between the decision
	// to move it and the move. Take it before Consumer.mu.
	updatingFetch sync.Mutex

	// Guarded by Consumer.mu.
	memberID       string
	memberSince    time.Time
	fetchUpdateDue bool
	cancelPoll     context.CancelFunc
	backlogged     bool
}

// unplaced is franz-go's start offset, by which a partition with no commit is
// known. It stands for offset 0, which needs no lookup, in a form that no
// commit has. The partition is paused until its real position is found.
var unplaced = kgo.NewOffset().At(1).Relative(-1)

func newSession(c *Consumer) (*session, error) {
	for _, option := range c.options {
		if _, ok := option.(kgo.GroupOpt); ok {
			return nil, errors.New("franz-go's group options cannot be used here: set the group's fields in Config")
		}
	}
	s := &session{c: c, memberSince: time.Now(), fetcher: make(chan struct{}, 1), locator: make(chan struct{}, 1), memory: newMemoryLimit()}
	s.ctx, s.stop = context.WithCancel(context.Background())
	clientCtx, abort := context.WithCancel(context.Background())
	s.abort = abort

	defaults := []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A resumed or newly assigned partition waits for the fetch in flight.
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.MaxDecompressBatchBytes(inflate.BatchLimit),
		kgo.WithDecompressor(s.memory),
		kgo.WithContext(clientCtx),
		kgo.ConsumeStartOffset(unplaced),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	}
	// Left to itself, franz-go retries a damaged log for ever and says nothing.
	fixed := []kgo.Opt{kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(), kgo.WithHooks(c.traffic)}
	var err error
	s.client, err = kgo.NewClient(slices.Concat(defaults, c.options, c.cfg.fetchOptions, fixed, s.groupOptions())...)
	if err == nil {
		s.memory.follow(s.client)
		if err = s.checkOptions(clientCtx); err == nil {
			return s, nil
		}
	}
	s.stop()
	s.abort()
	if s.client != nil {
		s.client.Close()
	}
	return nil, err
}

// checkOptions refuses the options that would let franz-go manage offsets.
func (s *session) checkOptions(clientCtx context.Context) error {
	const useReset = "set Config.OffsetReset"
	const useTopics = "name the topics in Config.Topics"
	unset := func(name string) bool { return reflect.ValueOf(s.client.OptValue(name)).Len() == 0 }
	for _, check := range []struct {
		option, advice string
		untouched      bool
	}{
		{"ConsumeStartOffset", useReset, s.client.OptValue(kgo.ConsumeStartOffset) == unplaced},
		{"ConsumeResetOffset", useReset, s.client.OptValue(kgo.ConsumeResetOffset) == kgo.NoResetOffset()},
		{"ConsumeTopics", useTopics, unset("ConsumeTopics")},
		{"ConsumePartitions", useTopics, unset("ConsumePartitions")},
		{"ConsumeRegex", useTopics, s.client.OptValue(kgo.ConsumeRegex) == false},
		{"WithContext", "pass a context to Poll, Run and Close", s.client.OptValue(kgo.WithContext) == clientCtx},
	} {
		if !check.untouched {
			return fmt.Errorf("kgo.%s cannot be used here: %s", check.option, check.advice)
		}
	}
	return nil
}

func (s *session) groupOptions() []kgo.Opt {
	cfg := s.c.cfg
	if cfg.Group == "" {
		return nil
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(cfg.Group),
		kgo.Balancers(cfg.Balancers...),
		kgo.SessionTimeout(cfg.SessionTimeout),
		kgo.HeartbeatInterval(cfg.HeartbeatInterval),
		kgo.RebalanceTimeout(cfg.MaxPollInterval),
		kgo.DisableAutoCommit(),
		// Held only while a fetch is queued, so that it goes to the assignment
		// under which it was made.
		kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(s.onAssigned),
		kgo.OnPartitionsRevoked(s.onRevoked),
		kgo.OnPartitionsLost(s.onLost),
		kgo.AdjustFetchOffsetsFn(s.onCommitsFetched),
	}
	if cfg.InstanceID != "" {
		options = append(options, kgo.InstanceID(cfg.InstanceID))
	}
	if cfg.Protocol == ConsumerProtocol {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

func (s *session) clientID() string {
	id, _ := s.client.OptValue(kgo.ClientID).(string)
	return id
}

func (s *session) isolationLevel() int8 {
	level, _ := s.client.OptValue(kgo.FetchIsolationLevel).(int8)
	return level
}

// start subscribes. Until then the client has not touched the network.
func (s *session) start() {
	s.loops.Go(s.fetchLoop)
	s.loops.Go(s.locateLoop)
	s.loops.Go(s.stallProbeLoop)
	s.loops.Go(s.topicLoop)
	if s.c.cfg.Group != "" {
		s.client.AddConsumeTopics(s.c.cfg.Topics...)
	}
	if s.c.autoCommits() {
		s.loops.Go(s.commitLoop)
	}
}

// close leaves the group and ends every goroutine of the session, by the time
// that ctx ends.
func (s *session) close(ctx context.Context) error {
	defer s.abort()
	defer context.AfterFunc(ctx, s.abort)()
	s.stop()
	s.loops.Wait()
	err := s.client.LeaveGroupContext(ctx)
	s.client.Close()
	if err != nil {
		return fmt.Errorf("leaving group %q: %w", s.c.cfg.Group, err)
	}
	return nil
}

// ended reports whether the session is over, so that franz-go's callbacks must be ignored.
func (s *session) ended() bool { return s.ctx.Err() != nil }

// sleep waits for d, or for a token on early, and reports whether to go on.
func (s *session) sleep(d time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s.ctx.Done():
	case <-timer.C:
	case <-early:
	}
	return !s.ended()
}
