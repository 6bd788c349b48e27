// Package disktest gives a test a disk that it can fill, on Linux.
package disktest
