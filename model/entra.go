package model

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

const (
	entraScope   = "https://cognitiveservices.azure.com/.default"
	entraMargin  = 2 * time.Minute // a token is renewed this long before it expires
	entraTimeout = time.Minute
)

var errSignIn = errors.New("no Entra ID token")

// entra holds an Entra ID token. It is kept here because the Azure CLI's
// credential keeps none, and would start a process for every call.
type entra struct {
	mu         sync.Mutex
	credential azcore.TokenCredential
	held       azcore.AccessToken
}

func (e *entra) token(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Until(e.held.ExpiresOn) > entraMargin {
		return e.held.Token, nil
	}
	if e.credential == nil {
		chain, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return "", fmt.Errorf("%w: %w", errSignIn, err)
		}
		e.credential = chain
	}
	ctx, cancel := context.WithTimeout(ctx, entraTimeout)
	defer cancel()
	fresh, err := e.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{entraScope}})
	if err != nil {
		return "", fmt.Errorf("%w: %w", errSignIn, err)
	}
	e.held = fresh
	return fresh.Token, nil
}

// current returns the token that is held, if any. It may be called on nil.
func (e *entra) current() string {
	if e == nil {
		return ""
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.held.Token
}
