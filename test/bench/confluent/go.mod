module example.com/tidemark/test/bench/confluent

go 1.26.0

replace (
	example.com/tidemark => ../../../
	example.com/tidemark/test => ../../
)

require example.com/tidemark/test v0.0.0
