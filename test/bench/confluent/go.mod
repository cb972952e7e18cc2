module example.com/tidemark/test/bench/confluent

go 1.26.0

replace (
	example.com/tidemark => ../../../
	example.com/tidemark/test => ../../
)

require (
	example.com/tidemark/test v0.0.0
	github.com/confluentinc/confluent-kafka-go/v2 v2.14.1
)

require github.com/stretchr/testify v1.12.1 // indirect
