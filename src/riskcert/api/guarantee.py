from riskcert.api.selection import certify as certify
