export CGO_ENABLED = 0

FUZZTIME ?= 2m
BENCH ?= .
ROUNDS ?= 5
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)

# Where .ci/install-linters puts what "make lint" runs.
export LINTERS := $(CACHE)/tidemark-lint

.PHONY: build dist test race lint compat oldkafka franzgo fuzz undo mirrors powercut scale bench soak simulate fleet

build:
	go build -o bin/tidemark ./cmd/tidemark

# Archives of the commit at HEAD, and their checksums, in dist/.
VERSION ?= $(shell git describe --tags --always)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	bash release/dist.sh '$(VERSION)' $(PLATFORMS)

test:
	go test ./...

# The race detector is the one thing that needs cgo.
race:
	CGO_ENABLED=1 go test -race ./...

lint:
	bash .ci/install-linters
	bash .ci/run-linters

# Against Apache Kafka and real clients. Go's test cache cannot see that the
# binary under test has changed, hence -count=1.
compat:
	go -C test test -count=1 -p 2 -parallel 4 -timeout 20m ./...

# The tools, and the drop-in beside Kafka's own tool, on older releases of Apache Kafka.
OLD_KAFKA ?= 2.4.1 2.8.2 3.9.1
oldkafka:
	set -e; for release in $(OLD_KAFKA); do go -C test test -count=1 -p 1 -timeout 20m ./oldkafka ./dropin -kafka $$release; done

# franz-go's own integration tests, against the embedded broker.
franzgo:
	nice go -C test test -count=1 -tags franzgo -timeout 60m -v ./franzgo

# Every fuzz target in turn, for FUZZTIME each.
fuzz:
	@set -e; for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(grep -hs '^func Fuzz' "$$dir"/*_test.go | sed 's/^func \([^(]*\).*/\1/'); do \
			echo "$$target in $$dir"; \
			go -C "$$dir" test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
		done; \
	done

# Many more random histories of changes, undos and compactions than go test runs.
undo:
	go test ./internal/change -run TestUndoRestoresEverything -seeds 500 -timeout 60m
	go test ./internal/timeline/offsetslog -run TrueCommit -seeds 500 -timeout 60m

# The property test of group migrate, on many more random logs and mirrors.
mirrors:
	TIDEMARK_MIRRORS=5000 go test ./internal/change/translate -run EverSkipped -v

# Power cuts, full disks and shortages of file handles, at every step of the broker's seeded workloads.
powercut:
	TIDEMARK_FAULTS=100000 go test ./broker/internal/node -run TestFaults -timeout 2h -v

# What the broker's operations cost among 1,000 and among 10,000 topics or partitions.
scale:
	go test ./broker/internal/node -run '^$$' -bench AmongMany -benchtime 500x

# Tidemark and its peers in turn, on a machine that does nothing else. BENCH picks some.
bench:
	go -C test test ./bench -run '^$$' -bench '$(BENCH)' -skip Soak -benchtime 1x -timeout 0 -rounds $(ROUNDS) -baseline '$(BASELINE)'

soak:
	go -C test test ./bench -run '^$$' -bench Soak -benchtime 1x -timeout 0

# The judge and the alerts on 1,000 simulated group-days and 1,000 faults, beside two baselines.
simulate:
	go test ./internal/monitor/alert -run Simulated -v -days 1000 -seed 200000 -timeout 60m

# Healthy and sick consumers on Apache Kafka for 15 minutes, with real clients and the monitor's defaults.
fleet:
	go -C test test -count=1 -v ./fleet -full -timeout 40m
