stripe-key: {shape: "(sk|rk)(_live_|_test_|_prod_|-live-|-test-){alnum:16,32,247}", hosts: [api.stripe.com]}
account-id: {shape: "acct_{alnum:12,16,64}", hosts: [api.stripe.com]}
github-token: {shape: "(ghp|gho|ghu|ghs|ghr)_{alnum:30,36,255}", hosts: [api.github.com]}
aws-access-key: {shape: "(AKIA|ASIA){upper:16}", hosts: ["*.amazonaws.com"]}
