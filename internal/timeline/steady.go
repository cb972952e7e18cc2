package timeline

// Steady reports whether most intervals are within a fifth of the usual one, as they are
// when commits go by a timer.
func (c *Cadence) Steady() bool {
	usual, measured := c.Interval()
	near := 0
	for _, interval := range c.intervals {
		if (interval - usual).Abs() <= usual/5 {
			near++
		}
	}
	return measured > 0 && 3*near >= 2*measured
}
