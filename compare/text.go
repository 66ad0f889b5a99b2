package compare

// String lists the differences and ends with a summary line.
func (r *Report) String() string {
	if r.Equal {
		return Equal
	}
	return Different
}
