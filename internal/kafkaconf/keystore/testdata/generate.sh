#!/bin/sh
# Makes the fixtures in this directory with OpenSSL 3 and a JDK, so that the
# tests read what those tools really write. The keys protect nothing.
set -eu
export LC_ALL=C.UTF-8
cd "$(dirname "$0")"
rm -f ./*.pem ./*.key ./*.der ./*.jks ./*.p12 ./*.jceks
tmp=$(mktemp -d)
trap 'rm -r "$tmp"' EXIT

cat >"$tmp/config" <<CONFIG
[ca]
default_ca = test
[test]
database = $tmp/index
serial = $tmp/serial
new_certs_dir = $tmp
default_md = sha256
policy = policy
[policy]
commonName = supplied
[authority]
basicConstraints = critical, CA:TRUE
[server]
subjectAltName = DNS:localhost, IP:127.0.0.1
[client]
extendedKeyUsage = clientAuth
CONFIG
touch "$tmp/index"
openssl ecparam -name prime256v1 -out "$tmp/curve"
ec=ec:$tmp/curve

# certify NAME KEY-TYPE EXTENSIONS ISSUER writes NAME.pem and NAME.key.
certify() {
	signer=-selfsign
	[ "$4" = "$1" ] || signer=-cert=$4.pem
	openssl req -new -noenc -subj "/CN=$1" -newkey "$2" -keyout "$1.key" -out "$tmp/request" 2>/dev/null
	openssl ca -batch -notext -config "$tmp/config" -rand_serial -extensions "$3" "$signer" -keyfile "$4.key" \
		-startdate 20200101000000Z -enddate 21200101000000Z -in "$tmp/request" -out "$1.pem" 2>/dev/null
}
certify ca "$ec" authority ca
certify stranger "$ec" authority stranger
certify intermediate "$ec" authority ca
certify server "$ec" server ca
certify client rsa:2048 client intermediate
cat client.pem intermediate.pem >client-chain.pem
openssl x509 -in ca.pem -outform DER -out ca.der
openssl x509 -in ca.pem -addtrust serverAuth -addreject emailProtection -setalias ca -out ca-trusted.pem
openssl x509 -in ca.pem -addreject serverAuth -out ca-rejected.pem

lock="-in client.key -passout pass:key-secret"
# shellcheck disable=SC2086 # $lock is several words
{
	openssl rsa -in client.key -traditional -out client-pkcs1.key
	openssl rsa $lock -traditional -des3 -out client-pkcs1-des3.key
	openssl pkcs8 -topk8 $lock -out client-aes.key
	openssl pkcs8 -topk8 $lock -v2 des3 -v2prf hmacWithSHA1 -out client-des3.key
	openssl pkcs8 -topk8 $lock -v1 PBE-SHA1-3DES -out client-pbe-sha1-3des.key
	openssl pkcs8 -topk8 $lock -scrypt -out client-scrypt.key
}

bundle() {
	name=$1
	shift
	openssl pkcs12 -export -passout pass:store-secret -out "$name" "$@"
}
bundle server.p12 -in server.pem -inkey server.key -name server
bundle client-openssl.p12 -in client-chain.pem -inkey client.key -name client
bundle client-openssl-legacy.p12 -in client-chain.pem -inkey client.key -legacy
bundle client-unencrypted.p12 -in client-chain.pem -inkey client.key -keypbe NONE -certpbe NONE
bundle trust-openssl.p12 -in ca.pem -nokeys

# convert FROM TO TYPE [OPTION...] adds the entries of one store to another.
convert() {
	from=$1 to=$2 type=$3
	shift 3
	keytool -importkeystore -srckeystore "$from" -srcstorepass store-secret \
		-destkeystore "$to" -deststoretype "$type" -deststorepass store-secret "$@" 2>/dev/null
}
trust() {
	keytool -importcert -noprompt -alias ca -file ca.pem -keystore "$@" 2>/dev/null
}
convert server.p12 server.jks JKS
convert client-openssl.p12 client.jks JKS -srcalias client -destkeypass key-secret
convert client-openssl.p12 client.jceks JCEKS
convert client-openssl.p12 client-keytool.p12 PKCS12
convert client-openssl.p12 everything.p12 PKCS12
convert server.p12 everything.p12 PKCS12
trust everything.p12 -storepass store-secret
trust trust.jks -storetype JKS -storepass store-secret
trust trust-umlaut.jks -storetype JKS -storepass "größe-secret"
convert client-openssl.p12 client-unicode.jks JKS -srcalias client -destkeypass "ключ🔑-secret"
keytool -storepasswd -keystore client-unicode.jks -storepass store-secret -new "密码-secret" 2>/dev/null
trust trust.p12 -storetype PKCS12 -storepass store-secret
trust trust-open.p12 -storetype PKCS12 -storepass unused \
	-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE

# keytool will not give a PKCS12 key a password of its own, but Java's API does.
jshell -s - <<'JAVA'
var password = "store-secret".toCharArray();
var store = java.security.KeyStore.getInstance(new File("client-keytool.p12"), password);
store.setKeyEntry("client", store.getKey("client", password), "key-secret".toCharArray(), store.getCertificateChain("client"));
try (var out = new FileOutputStream("client-key-password.p12")) { store.store(out, password); }
JAVA
rm intermediate.key
chmod 644 ./*.key ./*.p12
