package plan

// Join returns one plan that makes the rows of several in turn. They have one format, and equally many steps.
// If their results differ in shape, only the passes of the last step describe them.
func Join(plans []*Plan) *Plan {
	first := plans[0]
	whole := &Plan{Format: first.Format, Color: first.Color, Steps: make([]Step, len(first.Steps))}
	for _, part := range plans {
		parents := 0
		for i, step := range part.Steps {
			before, start := len(whole.Steps[i]), 0
			if before > 0 {
				start = whole.Steps[i].Bytes()
			}
			for _, pass := range step {
				pass.Parent += parents
				pass.Start += start
				whole.Steps[i] = append(whole.Steps[i], pass)
			}
			parents = before
		}
		whole.Rows = append(whole.Rows, part.Rows...)
	}
	return whole
}
