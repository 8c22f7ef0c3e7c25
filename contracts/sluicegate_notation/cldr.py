"""Each currency's code, signs and names, from version 49 of the Unicode CLDR.

Written by `python -m specs.generator.cldr`: do not edit. The data is copyright Unicode, Inc.,
under the Unicode License v3 (https://www.unicode.org/license.txt).
"""

# ruff: noqa: E501, RUF001
CURRENCIES = """\
AED;د.إ.;dirham|dirhams|dírham|dírhams|uae dirham|uae dirhams|united arab emirates dirham|درهم إماراتي
AFN;؋;afgani|afganis|afghan|afghan afghani|afghan afghanis|afghani|afghanis|افغانی افغانستان|افغانۍ
ALL;Lekë;albanian lek|albanian lekë|lek|lek shqiptar|leks|leku|leku shqiptar|lekë|lekë shqiptar
AMD;֏;armenian dram|armenian drams|dram|drams|հայկական դրամ
ANG;NAf.;guilder|guilders|nederlands-antilliaanse gulden|netherlands antillean guilder|netherlands antillean guilders
AOA;Kz;angolan kwanza|angolan kwanzas|kwanza|kwanza angolano|kwanzas|kwanzas angolanos
ARS;$;argentine peso|argentine pesos|peso|peso argentino|pesos|pesos argentinos
AUD;$|A$;australian dollar|australian dollars|dollar|dollari|dollaro|dollars|dólar|dólares
AWG;Afl.;arubaanse gulden|aruban florin|florim|florin|florines|florins|florín
AZN;₼;azerbaijani manat|azerbaijani manats|azərbaycan manatı|manat|manats|manatı|манат
BAM;KM|КМ;bosnia-herzegovina convertible mark|bosnia-herzegovina convertible marks|konvertibilna marka|konvertibilne marke|konvertibilnih maraka|maraka|marchi|marco|marcos|mark|marka|marke|marks|конвертибилна марка
BBD;$;barbadian dollar|barbadian dollars|dollar|dollari|dollaro|dollars|dólar|dólares
BDT;৳;bangladeshi taka|bangladeshi takas|taka|takas|বাংলাদেশী টাকা
BGN;лв.;bulgarian lev|bulgarian leva|lev|leva|levas|levs|български лев|български лева
BHD;د.ب.;bahraini dinar|bahraini dinars|dinar|dinares|dinari|dinaro|dinars|دينار بحريني
BIF;FBu;burundian franc|burundian francs|franc|franc burundais|franchi|franco|francos|francs|francs burundais|frank|ifaranga ry’uburundi
BMD;$;bermudan dollar|bermudan dollars|bermudian dollar|bermudian dollars|dollar|dollari|dollaro|dollars|dólar|dólares
BND;$;brunei dollar|brunei dollars|dolar|dolar brunei|dollar|dollari|dollaro|dollars|dólar|dólares|دولر بروني
BOB;Bs;bolivian boliviano|bolivian bolivianos|boliviani|boliviano|bolivianos|bolivien|boliviens|bolívia
BRL;R$;brazilian real|brazilian reals|reais|reais brasileiros|real|real brasileiro|reales|reals|réal|réals
BSD;$;bahamian dollar|bahamian dollars|dollar|dollari|dollaro|dollars|dólar|dólares
BTN;Nu.;bhutanese ngultrum|bhutanese ngultrums|ngultrum|ngultrums|ngultruns|དངུལ་ཀྲམ
BWP;P;botswanan pula|botswanan pulas|pula|pulas
BYN;Br;belarusian ruble|belarusian rubles|rubel|ruble|rubles|rubli|rublo|rublos|беларускі рубель|беларускіх рублёў|беларускія рублі|белорусский рубль|белорусских рублей|белорусских рубля
BYR;;belarusian ruble|belarusian rubles|rubel|ruble|rubles|rubli|rublo|rublos|беларускі рубель|беларускіх рублёў|беларускія рублі|белорусский рубль|белорусских рублей|белорусских рубля
BZD;$;belize dollar|belize dollars|dollar|dollari|dollaro|dollars|dólar|dólares
CAD;$|CA$;canadian dollar|canadian dollars|dollar|dollar canadien|dollari|dollaro|dollars|dollars canadiens|dólar|dólares
CDF;FC;congolese franc|congolese francs|franc|franc congolais|franchi|franco|francos|francs|francs congolais|frank
CHF;;franc|franc suisse|franchi|franchi svizzeri|franco|franco svizzero|francos|francs|francs suisses|frank|franke|franken|schweizer franken|schwiizer franke|swiss franc|swiss francs
CLP;$;chilean peso|chilean pesos|peso|peso chileno|pesos|pesos chilenos
CNY;CN¥|¥;chinese yuan|yuan|yuanes|yuans|人民币
COP;$;colombian peso|colombian pesos|peso|peso colombiano|pesos|pesos colombianos
CRC;₡;colon|colones|colones costarricenses|colón|colón costarricense|colóns|costa rican colón|costa rican colóns
CUC;;cuban convertible peso|cuban convertible pesos|peso|pesos
CUP;$;cuban peso|cuban pesos|peso|peso cubano|pesos|pesos cubanos
CVE;;cape verdean escudo|cape verdean escudos|escudo|escudo cabo-verdiano|escudos|escudos cabo-verdianos
CZK;Kč;czech koruna|czech korunas|korun|koruna|korunas|koruny|česká koruna|české koruny|českých korun
DJF;Fdj;djiboutian franc|djiboutian francs|franc|franc djiboutien|franchi|franco|francos|francs|francs djiboutiens|frank|فرنك جيبوتي
DKK;kr|kr.;danish krone|danish kroner|danmarkimut koruuni|dansk krone|danskar krónur|danske kroner|donsk króna|krone|kronen|kroner|kroon|króna|krónur
DOP;RD$;dominican peso|dominican pesos|peso|peso dominicano|pesos|pesos dominicanos
DZD;DA|د.ج.;algerian dinar|algerian dinars|dinar|dinar algérien|dinares|dinari|dinaro|dinars|dinars algériens|دينار جزائري|دينارات جزائرية|ديناران جزائريان
EGP;ج.م.;egyptian pound|egyptian pounds|pound|pounds|جنيه مصري|جنيهات مصرية|جنيهان مصريان
ERN;Nfk;eritrean nakfa|eritrean nakfas|nakfa|nakfas|ناكفا أريتري|ኤርትራዊ ናቕፋ
ETB;ብር;bir|bires|birr|birrs|ethiopian birr|ethiopian birrs|የኢትዮጵያ ብር
EUR;€;eiro|eur|eura|eurai|euras|euro|euroa|euroja|euros|eurot|eurá|eurų|evra|evro|evrov|ewro|ευρώ|евра|евро
FJD;$;dollar|dollari|dollaro|dollars|dólar|dólares|fijian dollar|fijian dollars
FKP;£;falkland islands pound|falkland islands pounds|pound|pounds
GBP;£;british pound|british pounds|pound|pounds|uk pound|uk pounds
GEL;₾;georgian lari|georgian laris|lari|laris|ქართული ლარი
GHS;GH₵;cedi|cedis|cédi|cédis|ghanaian cedi|ghanaian cedis
GIP;£;gibraltar pound|gibraltar pounds|pound|pounds
GMD;D;dalasi|dalasis|gambian dalasi|gambian dalasis
GNF;FG;franc|franc guinéen|franchi|franco|francos|francs|francs guinéens|frank|guinean franc|guinean francs
GTQ;Q;guatemalan quetzal|guatemalan quetzals|quetzais|quetzal|quetzal guatemalteco|quetzales|quetzales guatemaltecos|quetzals
GYD;$;dollar|dollari|dollaro|dollars|dólar|dólares|guyanaese dollar|guyanaese dollars
HKD;HK$;dollar|dollari|dollaro|dollars|dólar|dólares|hong kong dollar|hong kong dollars|港元
HNL;L;honduran lempira|honduran lempiras|lempira|lempira hondureño|lempiras|lempiras hondureños|lempire
HRK;kn;croatian kuna|croatian kunas|hrvatska kuna|hrvatske kune|hrvatskih kuna|kuna|kunas|kune
HTG;G;gourde|gourde haïtienne|gourdes|gourdes haïtiennes|haitian gourde|haitian gourdes
HUF;Ft;forint|forinto|forintos|forints|hungarian forint|hungarian forints|magyar forint
IDR;Rp;indonesian rupiah|indonesian rupiahs|rupia|rupiah|rupiah indonesia|rupiahs|rupias|rupie
ILS;₪;israeli new shekel|israeli new shekels|shekel|shekels|שקל חדש|שקלים חדשים
INR;₹;indian rupee|indian rupees|rupee|rupees|rupia|rupias|rupie|rupien|भारतीय रुपए|भारतीय रुपया|རྒྱ་གར་གྱི་དངུལ་ རུ་པི
IQD;د.ع.;dinar|dinares|dinari|dinaro|dinars|iraqi dinar|iraqi dinars|دينار عراقي
IRR;ریال;iranian rial|iranian rials|rial|riales|rials|ریال ایران
ISK;kr.;icelandic króna|icelandic krónur|krone|kronen|kroon|króna|krónur|íslensk króna|íslenskar krónur
JMD;$;dollar|dollari|dollaro|dollars|dólar|dólares|jamaican dollar|jamaican dollars
JOD;د.أ.;dinar|dinares|dinari|dinaro|dinars|jordanian dinar|jordanian dinars|دينار أردني
JPY;¥;japanese yen|yen|yenes|yens|円|日本円
KES;Ksh;kenyan shilling|kenyan shillings|shilingi|shilling|shillings
KGS;сом;kyrgyz som|kyrgyz soms|som|soms|киргизский сом|киргизских сома|киргизских сомов|кыргызстан сому
KHR;៛;cambodian riel|cambodian riels|riel|rieles|riels|រៀលកម្ពុជា
KMF;CF;comorian franc|comorian francs|franc|franc comorien|franchi|franco|francos|francs|francs comoriens|frank
KPW;;north korean won|won|wons
KRW;₩;south korean won|won|wons|대한민국 원
KWD;د.ك.;dinar|dinares|dinari|dinaro|dinars|kuwaiti dinar|kuwaiti dinars|دينار كويتي
KYD;$;cayman islands dollar|cayman islands dollars|dollar|dollari|dollaro|dollars|dólar|dólares
KZT;₸;kazakhstani tenge|kazakhstani tenges|tenge|tenges|tengue|tengues|казахский тенге|казахских тенге|қазақстан теңгесі
LAK;₭;kip|kips|laotian kip|laotian kips|ລາວ ກີບ
LBP;ل.ل.;lebanese pound|lebanese pounds|pound|pounds|ليرات لبنانية|ليرة لبنانية
LKR;Rs.|රු.;rupee|rupees|rupia|rupias|rupie|rupien|sri lankan rupee|sri lankan rupees|இலங்கை ரூபாய்|இலங்கை ரூபாய்கள்
LRD;$;dollar|dollari|dollaro|dollars|dólar|dólares|liberian dollar|liberian dollars
LSL;M;lesotho loti|lesotho lotis|lesotho maloti|loti|lotis
LYD;د.ل.;dinar|dinares|dinari|dinaro|dinars|libyan dinar|libyan dinars|دينار ليبي|دينارات ليبية|ديناران ليبيان
MAD;د.م.;derhem umeṛṛuki|dirham|dirham marocain|dirhams|dirhams marocains|dírham|dírhams|moroccan dirham|moroccan dirhams|دراهم مغربية|درهم مغربي|درهمان مغربيان
MDL;L;lei|lei moldovenești|leu|leu moldovenesc|leus|moldovan lei|moldovan leu
MGA;Ar;ariari|ariaries|ariaris|ariary|ariary malgache|ariarys|ariarys malgaches|malagasy ariaries|malagasy ariary
MKD;ден.;denar|denari|denars|macedonian denar|macedonian denari|македонски денар|македонски денари
MMK;K;kyat|kyats|myanmar kyat|myanmar kyats|မြန်မာ ကျပ်
MNT;₮;mongolian tugrik|mongolian tugriks|tugrik|tugriks|монгол төгрөг
MOP;MOP$;macanese pataca|macanese patacas|pataca|pataca macaense|patacas|patacas macaenses|澳門元
MRO;;mauritanian ouguiya|mauritanian ouguiyas|ouguiya|ouguiyas
MRU;أ.م.;mauritanian ouguiya|mauritanian ouguiyas|ouguiya|ouguiyas|أوقية موريتانية
MUR;Rs;mauritian rupee|mauritian rupees|roupie mauricienne|roupies mauriciennes|rupee|rupees|rupia|rupias|rupie|rupien
MVR;ރ.;maldivian rufiyaa|maldivian rufiyaas|rufiya|rufiyaa|rufiyaas|rufiyas
MWK;MK;kwacha|kwachas|malawian kwacha|malawian kwachas
MXN;$|MX$;mexican peso|mexican pesos|peso|peso mexicano|pesos|pesos mexicanos
MYR;RM;malaysian ringgit|malaysian ringgits|ringgit|ringgit malaysia|ringgits|ringit|ringits
MZN;MTn;meticais|meticais moçambicanos|metical|metical moçambicano|meticales|meticals|mozambican metical|mozambican meticals
NAD;$;dollar|dollari|dollaro|dollars|dólar|dólares|namibian dollar|namibian dollars
NGN;₦;naira|nairas|naire|nigerian naira|nigerian nairas|náírà|náírà nàìjíríà
NIO;C$;córdoba|córdoba nicaragüense|córdobas|córdobas nicaragüenses|nicaraguan córdoba|nicaraguan córdobas
NOK;kr;krone|kronen|kroner|kroon|norsk krone|norske kroner|norwegian krone|norwegian kroner
NPR;नेरू;nepalese rupee|nepalese rupees|rupee|rupees|rupia|rupias|rupie|rupien|नेपाली रूपैयाँ
NZD;$|NZ$;dollar|dollari|dollaro|dollars|dólar|dólares|new zealand dollar|new zealand dollars
OMR;ر.ع.;omani rial|omani rials|rial|riales|rials|ريال عماني
PAB;B/.;balboa|balboa panameño|balboas|balboas panameños|panamanian balboa|panamanian balboas
PEN;S/;peruvian sol|peruvian soles|sol|sol peruano|soles|soles peruanos|sols
PGK;K;kina|kinas|papua new guinean kina
PHP;₱;peso|pesos|philippine peso|philippine pesos
PKR;Rs;pakistani rupee|pakistani rupees|rupee|rupees|rupia|rupias|rupie|rupien|پاکستانی روپیہ
PLN;zł;polish zloty|polish zlotys|zloty|zlotys|złote|złote polskie|złoty|złoty polski|złotych|złotych polskich
PYG;Gs.|₲;guarani|guaranis|guaraní|guaraní paraguayo|guaraníes|guaraníes paraguayos|guaranís|paraguayan guarani|paraguayan guaranis
QAR;ر.ق.;qatari riyal|qatari riyals|riyal|riyals|ريال قطري
RON;;lei|lei românești|leu|leu românesc|leus|romanian lei|romanian leu
RSD;;dinar|dinara|dinaren|dinares|dinaro|dinars|serbian dinar|serbian dinars|srpska dinara|srpski dinar|srpskih dinara|српска динара|српски динар|српских динара
RUB;₽;rubel|ruble|rubles|rubli|rublo|rublos|russian ruble|russian rubles|российский рубль|российских рублей|российских рубля
RWF;RF;franc|franc rwandais|franchi|franco|francos|francs|francs rwandais|frank|rwandan franc|rwandan francs
SAR;ر.س.;riyal|riyales|riyals|saudi riyal|saudi riyals|ريال سعودي
SBD;$;dollar|dollari|dollaro|dollars|dólar|dólares|solomon islands dollar|solomon islands dollars
SCR;SR;rupee|rupees|rupia|rupias|rupie|rupien|seychellois rupee|seychellois rupees
SDG;ج.س.;pound|pounds|sudanese pound|sudanese pounds|جنيه سوداني|جنيهات سودانية
SEK;kr;krona|krone|kronen|kronor|kroon|svensk krona|svenska kronor|swedish krona|swedish kronor
SGD;$;dolar|dolar singapura|dollar|dollari|dollaro|dollars|dólar|dólares|singapore dollar|singapore dollars|சிங்கப்பூர் டாலர்|சிங்கப்பூர் டாலர்கள்|新加坡元
SHP;£;pound|pounds|st. helena pound|st. helena pounds
SLE;Le;leoa|leona|leonas|leone|leones|leoni|sierra leonean leone|sierra leonean leones
SLL;;leoa|leona|leonas|leone|leones|leoni|sierra leonean leone|sierra leonean leones
SOS;S;shilingka|shilingka soomaaliya|shilling|shillings|somali shilling|somali shillings|شلن صومالي
SRD;$;dollar|dollari|dollaro|dollars|dólar|dólares|surinaamse dollar|surinamese dollar|surinamese dollars
SSP;£;pound|pounds|south sudanese pound|south sudanese pounds
STD;;dobra|dobras|são tomé & príncipe dobra|são tomé & príncipe dobras
STN;Db;dobra|dobras|são tomé & príncipe dobra|são tomé & príncipe dobras
SYP;ل.س.;pound|pounds|syrian pound|syrian pounds|ليرة سورية
SZL;E;emalangeni|lilangeni|lilangenis|swazi emalangeni|swazi lilangeni
THB;฿;baht|bahts|thai baht|บาท|บาทไทย
TJS;;somoni|somonis|tajikistani somoni|tajikistani somonis|сомонии тоҷикистон
TMT;;manady|manat|manats|turkmenistani manat|türkmen manady
TND;DT|د.ت.;dinar|dinar tunisien|dinares|dinari|dinaro|dinars|dinars tunisiens|tunisian dinar|tunisian dinars|دينار تونسي|دينارات تونسية|ديناران تونسيان
TOP;T$;paanga|paangas|paʻanga|paʻanga fakatonga|paʻangas|pa’anga|pa’angas|tongan paʻanga
TRY;₺;lira|liras|lirası|lire|turkish lira|türk lirası
TTD;$;dollar|dollari|dollaro|dollars|dólar|dólares|trinidad & tobago dollar|trinidad & tobago dollars
TWD;$|NT$;dollar|dollari|dollaro|dollars|dólar|dólares|new taiwan dollar|new taiwan dollars|新台幣
TZS;TSh;shilingi|shilling|shillings|tanzanian shilling|tanzanian shillings
UAH;₴;hryvnia|hryvnias|hrywen|hrywnja|ukrainian hryvnia|ukrainian hryvnias|украинская гривна|украинские гривны|украинских гривен|українська гривня|українських гривень|українські гривні
UGX;USh;shilingi|shilling|shillings|ugandan shilling|ugandan shillings
USD;$|$US|US$;amerikaanse dollar|dola|dollar|dollari|dollaro|dollars|dólar|dólar americano|dólar estadounidense|dólares|dólares estadounidenses|us dollar|us dollars
UYU;$;peso|peso uruguayo|pesos|pesos uruguayos|uruguayan peso|uruguayan pesos
UZS;soʻm|сўм;o‘zbekiston so‘mi|som|so‘mi|uzbekistani som|ўзбекистон сўм
VEF;Bs.;bolivar|bolivars|bolívar|bolívar venezolano|bolívares|bolívares venezolanos|bolívars|venezuelan bolívar|venezuelan bolívars
VES;Bs.S;bolivar|bolivars|bolívar|bolívar soberano|bolívares|bolívares soberanos|bolívars|venezuelan bolívar|venezuelan bolívars
VND;₫;dong|dongs|dông|dôngs|vietnamese dong
VUV;VT;vanuatu vatu|vanuatu vatus|vatu|vatu vanuatuan|vatus|vatus vanuatuans
WST;WS$;samoan tala|tala|talas
XAF;FCFA;central african cfa franc|central african cfa francs|farânga cfa|franc|franc cfa|franchi|franco|franco cfa|francos|francos cfa|francs|francs cfa|frank
XCD;$|EC$;dollar|dollari|dollaro|dollars|dólar|dólares|east caribbean dollar|east caribbean dollars
XCG;Cg.;caribbean guilder|caribbean guilders|caribische gulden|florin karibense|guilder|guilders
XOF;F CFA;franc|franc cfa|franchi|franco|franco cfa|francos|francos cfa|francs|francs cfa|west african cfa franc|west african cfa francs
XPF;CFPF|FCFP;cfp franc|cfp francs|franc|franc cfp|franchi|franco|francos|francs|francs cfp|frank
YER;ر.ي.;rial|riales|rials|yemeni rial|yemeni rials|ريال يمني
ZAR;R;rand|rands|south african rand
ZMW;K;kwacha|kwachas|zambian kwacha|zambian kwachas
ZWG;;gold|zimbabwean gold
ZWL;;dollar|dollaro|dollars|dólar|dólares|zimbabwean dollar|zimbabwean dollars
"""
