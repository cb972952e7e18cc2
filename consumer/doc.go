// Package consumer reads Kafka topics with librdkafka's offset model, in pure
// Go on franz-go.
//
// To store an offset is to note in memory that a record is finished. To commit
// is to send what is stored to the group, which resumes there after a restart
// or a rebalance. By default nothing is stored until the application says so,
// and what is stored is committed every five seconds, when a partition is
// revoked, and on Close.
//
// There are two ways in. [Consumer.Run] calls a handler for each record and
// stores the record once the handler succeeds, so none is lost.
// [Consumer.Poll] yields records and events one at a time, and leaves
// [Consumer.Store] and, if you like, [Consumer.Commit] to you. Either way, end
// with [Consumer.Close].
package consumer
