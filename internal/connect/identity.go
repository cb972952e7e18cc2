package connect

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Identity is what one broker says of its cluster.
type Identity struct {
	ID         string
	Advertised []string
}

func identify(ctx context.Context, broker *kgo.Broker) (Identity, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return Identity{}, err
	}
	var identity Identity
	if resp.ClusterID != nil {
		identity.ID = *resp.ClusterID
	}
	for _, broker := range resp.Brokers {
		identity.Advertised = append(identity.Advertised, joinAddress(broker.Host, broker.Port))
	}
	return identity, nil
}

// WrongClusterError says that an address leads to another cluster than the one expected.
type WrongClusterError struct{ Want, Got string }

func (e *WrongClusterError) Error() string {
	return fmt.Sprintf("this is another cluster: its id is %q, and cluster_id in tidemark.yaml is %q", e.Got, e.Want)
}

// CheckID returns a *WrongClusterError unless a cluster with this id is the one expected.
func (s *Settings) CheckID(id string) error {
	if s.clusterID != "" && id != s.clusterID {
		return &WrongClusterError{Want: s.clusterID, Got: id}
	}
	return nil
}

// MixedClustersError says that the bootstrap servers lead to more than one cluster.
// A client may then get any answer from either.
type MixedClustersError struct {
	ID               string
	OtherID, OtherAt string
}

func (e *MixedClustersError) Error() string {
	return fmt.Sprintf("the bootstrap servers belong to different clusters, with the ids %q and %q (at %s); give those of one only", e.ID, e.OtherID, e.OtherAt)
}

// compareSeeds asks the bootstrap servers that the cluster does not advertise as its own, other
// than the one that has answered. One that stays silent for so long is taken to be down.
func (s *Settings) compareSeeds(ctx context.Context, client *kgo.Client, known Identity, answered string, patience time.Duration) *MixedClustersError {
	if len(s.seeds) < 2 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var wg sync.WaitGroup
	var mixed atomic.Pointer[MixedClustersError]
	for i, seed := range client.SeedBrokers() {
		if address := s.seeds[i]; address != answered && !slices.Contains(known.Advertised, address) {
			wg.Go(func() {
				if other, err := identify(ctx, seed); err == nil && other.ID != known.ID {
					mixed.Store(&MixedClustersError{ID: known.ID, OtherID: other.ID, OtherAt: address})
				}
			})
		}
	}
	wg.Wait()
	return mixed.Load()
}
