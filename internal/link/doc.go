// Package link is what every command starts from: a subscription's name, the way to its two
// databases, and the guards against having been pointed at the wrong ones.
package link
