package connect_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func iamFile(options string) string {
	return `security.protocol=SASL_PLAINTEXT
sasl.mechanism=AWS_MSK_IAM
sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required ` + options + ";"
}

func useFakeAWSKeys(t *testing.T) {
	t.Helper()
	t.Setenv("AWS_ACCESS_KEY_ID", "FAKEENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	t.Setenv("AWS_REGION", "eu-west-1")
}

func wantSignedBy(t *testing.T, credential, keyID string) {
	t.Helper()
	if !strings.HasPrefix(credential, keyID+"/") || !strings.HasSuffix(credential, "/eu-west-1/kafka-cluster/aws4_request") {
		t.Errorf("signed with %q, want the key %s", credential, keyID)
	}
}

func TestMSKIAM(t *testing.T) {
	useFakeAWSKeys(t)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", save(t, "[billing]\naws_access_key_id=FAKEPROFILE\naws_secret_access_key=hunter2\n"))
	t.Setenv("AWS_ENDPOINT_URL_STS", tokenServer(t, nil, func(w http.ResponseWriter, r *http.Request) {
		_, signer, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
		signer, _, _ = strings.Cut(signer, "/")
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>FAKEROLE</AccessKeyId><SecretAccessKey>hunter2</SecretAccessKey>
			<SessionToken>%s %s %s %s</SessionToken><Expiration>2120-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			signer, r.FormValue("RoleArn"), r.FormValue("RoleSessionName"), r.FormValue("ExternalId"))
	}))
	broker := startLoginServer(t)
	for _, c := range []struct{ options, keyID, session string }{
		{"awsDebugCreds=true", "FAKEENV", ""},
		{`awsProfileName="billing"`, "FAKEPROFILE", ""},
		{`awsRoleArn="arn:r" awsRoleSessionName=me awsRoleExternalId=x awsStsRegion="us-east-1"`, "FAKEROLE", "FAKEENV arn:r me x"},
		{`awsRoleArn="arn:r" awsRoleAccessKeyId=FAKEFILE awsRoleSecretAccessKey=hunter2`, "FAKEROLE", "FAKEFILE arn:r tidemark "},
	} {
		mechanism, message := broker.login(t, iamFile(c.options))
		var sent map[string]string
		if err := json.Unmarshal([]byte(message), &sent); err != nil || mechanism != "AWS_MSK_IAM" ||
			sent["x-amz-security-token"] != c.session || strings.Contains(message, "hunter2") {
			t.Errorf("%s: sent %s %s", c.options, mechanism, message)
		}
		wantSignedBy(t, sent["x-amz-credential"], c.keyID)
	}
}

func TestMSKIAMAsABearerToken(t *testing.T) {
	useFakeAWSKeys(t)
	const handler = ".callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n"
	_, message := startLoginServer(t).login(t, oauthLogin+"sasl.login"+handler+"sasl.client"+handler+oauthModule+";")
	token := strings.Trim(strings.TrimPrefix(message, "n,,\x01auth=Bearer "), "\x01")
	signed := must(url.Parse(string(must(base64.RawURLEncoding.DecodeString(token)))))
	query := signed.Query()
	if signed.Host != "kafka.eu-west-1.amazonaws.com" || query.Get("Action") != "kafka-cluster:Connect" ||
		query.Get("X-Amz-Expires") != "900" || query.Get("X-Amz-SignedHeaders") != "host" || len(query.Get("X-Amz-Signature")) != 64 {
		t.Errorf("the token is %s", signed)
	}
	wantSignedBy(t, query.Get("X-Amz-Credential"), "FAKEENV")
}

func TestMSKIAMFailures(t *testing.T) {
	broker := startLoginServer(t)
	wantError(t, try(t, broker.address, iamFile("")), "cannot get AWS credentials")
	wantError(t, try(t, broker.address, iamFile("awsProfileName=absent")), "absent")
	useFakeAWSKeys(t)
	t.Setenv("AWS_REGION", "")
	wantError(t, try(t, broker.address, iamFile("")), "set AWS_REGION")
}

func TestTheDefaultsOfMSKsLoginModuleMayBeSpeltOut(t *testing.T) {
	useFakeAWSKeys(t)
	const file = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required "
	startLoginServer(t).login(t, file+`awsAddDefaultProviders="false" awsShouldUseFips="false";`)
	_, err := load(t, "", file+"awsShouldUseFips=perhaps;")
	wantError(t, err, "awsShouldUseFips must be true or false")
}
