// Package teardown removes what pgratchet created for a subscription, and nothing else.
package teardown
