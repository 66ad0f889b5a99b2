// Package standin tells whether two texts are one definition.
//
// A definition can print differently after a restore, and between major versions. So the target's server makes
// each text on an empty temporary stand-in and prints it, again and again until the text stops changing. Equal
// results mean equal definitions. All of that happens in a transaction that is rolled back, and takes no stronger
// lock on the user's relations than a query or a write does.
package standin
