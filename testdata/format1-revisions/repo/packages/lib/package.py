class Lib(Package):
    has_code = False
    version("1.0")

    def install(self, spec, prefix):
        symbol = "solve64"
        with open(prefix.symbol, "w") as f:
            f.write(symbol)
        with open(prefix.functions, "w") as f:
            f.write(f"{symbol}() {{ echo {symbol}; }}\n")
