package connect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
)

const mskBearerHandler = "IAMOAuthBearerLoginCallbackHandler"

var mskRegion = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)`)

// awsIdentity is the AWS SDK's credential chain, steered by the options of
// AWS's login module for Java.
type awsIdentity struct {
	region      string
	credentials aws.CredentialsProvider
}

func (l *login) awsIdentity() awsIdentity {
	for _, tuning := range []string{"awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs"} {
		l.option(tuning)
	}
	l.switchedOn("awsAddDefaultProviders") // The default chain is never a fallback for a profile or a role.
	options := []func(*awsconfig.LoadOptions) error{awsconfig.WithSharedConfigProfile(l.option("awsProfileName"))}
	if l.switchedOn("awsShouldUseFips") {
		options = append(options, awsconfig.WithUseFIPSEndpoint(aws.FIPSEndpointStateEnabled))
	}
	if id := l.option("awsRoleAccessKeyId"); id != "" {
		options = append(options, awsconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(
			id, l.secret(l.option("awsRoleSecretAccessKey")), l.secret(l.option("awsRoleSessionToken")))))
	}
	loaded, err := awsconfig.LoadDefaultConfig(context.Background(), options...)
	if err != nil {
		l.fail(fmt.Errorf("cannot read the AWS settings: %w", err))
	}
	identity := awsIdentity{region: loaded.Region, credentials: loaded.Credentials}
	role, session, externalID := l.option("awsRoleArn"), l.option("awsRoleSessionName"), l.option("awsRoleExternalId")
	loaded.Region = cmp.Or(l.option("awsStsRegion"), loaded.Region, "aws-global")
	if role != "" {
		identity.credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(session, "tidemark")
			if externalID != "" {
				o.ExternalID = &externalID
			}
		}))
	}
	return identity
}

func (a awsIdentity) keys(ctx context.Context) (aws.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, credentialTimeout)
	defer cancel()
	keys, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return keys, &credentialError{"cannot get AWS credentials: " + err.Error()}
	}
	return keys, nil
}

func (l *login) mskIAM(string) sasl.Mechanism {
	l.expect([]string{"IAMLoginModule"}, "IAMClientCallbackHandler")
	identity := l.awsIdentity()
	return mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
		keys, err := identity.keys(ctx)
		return mskiam.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "tidemark"}, err
	})
}

func (l *login) mskBearer() sasl.Mechanism {
	l.expect([]string{"OAuthBearerLoginModule"}, mskBearerHandler)
	return mskBearer{l.awsIdentity()}
}

// mskBearer is MSK's IAM login by way of OAUTHBEARER: the token is a signed URL.
type mskBearer struct{ awsIdentity }

func (mskBearer) Name() string { return "OAUTHBEARER" }

func (m mskBearer) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	region := m.region
	if match := mskRegion.FindStringSubmatch(address); match != nil {
		region = match[1]
	}
	if region == "" {
		return nil, nil, errors.New("cannot determine the region in " + address)
	}
	keys, err := m.keys(ctx)
	if err != nil {
		return nil, nil, err
	}
	req, err := http.NewRequest(http.MethodGet, "https://kafka."+region+".amazonaws.com/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
	if err != nil {
		return nil, nil, err
	}
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, keys, req, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", region, time.Now())
	if err != nil {
		return nil, nil, err
	}
	token := base64.RawURLEncoding.EncodeToString([]byte(signed + "&User-Agent=tidemark"))
	return oauth.Auth{Token: token}.AsMechanism().Authenticate(ctx, address)
}
