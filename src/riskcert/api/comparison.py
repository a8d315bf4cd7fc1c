from riskcert.api.selection import compare as compare
