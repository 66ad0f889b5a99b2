// Package errclass sorts errors into the classes that callers test for, and that decide the exit code.
package errclass
