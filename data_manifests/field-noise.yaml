description: Four field recordings, which the quality benchmark adds to the URMP stems.
origin: github.com/rafaelmardojai/blanket
licence: CC0 (boat); public domain (the others)
credit: Falcet, stephan, ezwa and Lisa Redfern
root: noise
files:
- {path: boat.ogg, sha256: e6f3565750e2d3dd0dcb5bd3f826c10e302df4d1d044dd177af0707abe027dea}
- {path: coffee-shop.ogg, sha256: 397b5d95f06df69ba2989147cf9c37a417b2dc5950c1a16fbe6be6fa372d25ef}
- {path: fireplace.ogg, sha256: a6395379a32c2dc30dd870c4571ded4a5311435aacfe354b3a82a9b3ab98620b}
- {path: summer-night.ogg, sha256: 2eb2efb8f5c6733e74dc8546f2ecfac40407e8242a9eed96a72e0fc68790ac6f}
