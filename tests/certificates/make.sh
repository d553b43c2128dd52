#!/bin/sh
# Usage: make.sh OPENSSL
#
# Writes the tests' certificates into the current folder. Nothing else should trust them.
set -eu
openssl=$1

# Usage: new_key NAME [OPTION...]
new_key() {
  name=$1
  shift
  "$openssl" genpkey -quiet -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$name.key"
  chmod 644 "$name.key"
  "$openssl" req -new -key "$name.key" -subj "/CN=$name" "$@"
}

# Usage: signed NAME DAYS EXTENSION [SIGNER]
signed() {
  new_key "$1" -addext "$3" -out "$1.request"
  signer=${4:-authority}
  "$openssl" x509 -req -in "$1.request" -CA "$signer.pem" -CAkey "$signer.key" -days "$2" \
    -copy_extensions copy -out "$1.pem" 2>"$1.log" || { cat "$1.log" >&2 && exit 1; }
}

here=subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1
new_key authority -x509 -days 3650 -addext keyUsage=keyCertSign -out authority.pem
new_key stranger -x509 -days 3650 -addext $here -out stranger.pem
signed server 3650 $here
signed expired 0 $here
signed client 3650 subjectAltName=DNS:client.invalid
signed wildcards 3650 'subjectAltName=DNS:*.whole.invalid,DNS:a*.part.invalid'

# In each of these two chains, one certificate expires long before the rest.
signed brief 3000 $here
signed intermediate 3000 basicConstraints=critical,CA:TRUE
signed below-intermediate 3650 $here intermediate
cat intermediate.pem >>below-intermediate.pem

"$openssl" genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:512 -out small.key
chmod 644 small.key
"$openssl" req -x509 -key small.key -subj /CN=small -days 3650 -out small.pem
touch made
