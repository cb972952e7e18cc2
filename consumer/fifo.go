package consumer

// fifo is a queue on a ring, so that steady use does not allocate.
type fifo[T any] struct {
	ring       []T // its length is zero or a power of two
	head, size int
}

func (q *fifo[T]) len() int { return q.size }

func (q *fifo[T]) at(i int) T { return q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *fifo[T]) front() T { return q.ring[q.head] }

func (q *fifo[T]) push(v T) {
	if q.size == len(q.ring) {
		grown := make([]T, max(4, 2*q.size))
		for i := range q.size {
			grown[i] = q.at(i)
		}
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.size)&(len(q.ring)-1)] = v
	q.size++
}

func (q *fifo[T]) pop() T {
	var zero T
	v := q.ring[q.head]
	q.ring[q.head] = zero
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.size--
	return v
}
