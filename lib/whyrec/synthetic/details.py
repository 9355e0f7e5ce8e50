"""The specific things that synthetic guests say about each topic. `{a|b}` is a choice between wordings."""

PRAISE_DETAILS = {
    "staff": (
        "The staff {kindly |always |}remembered our names{ from the first morning| and greeted us warmly|}.",
        "The staff gave {us |}{great|excellent|helpful} local tips{ for dinner| and drew us a map| every day}.",
    ),
    "breakfast": (
        "{Breakfast had|We loved the|The breakfast comes with} {warm|delicious|fresh} homemade pastries{ every day|}.",
        "The breakfast {buffet |}has a {huge|wide|great} choice of {fresh fruit|fruit and cheeses|hot dishes}.",
    ),
    "beds": (
        "The beds have {firm|supportive|firm, supportive} mattresses{, so we slept well| and good duvets|}.",
        "The beds {come with|had|have} {soft|wonderfully soft|plenty of soft} pillows{ and crisp sheets|}.",
    ),
    "pool": (
        "The pool is {nicely |}heated{, so we swam every morning| all year round| and stays open late}.",
        "The pool {area |}{has|always had} plenty of {free |shaded |}loungers{ and fresh towels|, even at noon}.",
    ),
    "location": (
        "The location is {just |only |}a {short|five minute|quick} walk {from|to} the {main |train |}station.",
        "The location is {very |really |}close to {the old town|the old town and its shops|the old town square}.",
    ),
    "view": (
        "{We had|Our balcony had|The room has} a {stunning|beautiful|wide} view of the harbour{ at sunrise|}.",
        "{We had|The top floor has} a {spectacular|clear|lovely} view of the mountains{ from the bed|}.",
    ),
    "spa": (
        "The spa {offers|does|gave us} {excellent|wonderful|very relaxing} massages{ at short notice|}.",
        "The spa has a {lovely|large|spotless} sauna{ and a quiet steam room| that is free for guests|}.",
    ),
    "garden": (
        "The garden is {full of|bursting with} {beautiful|fragrant|colourful} roses{ in early summer|}.",
        "The garden has {quiet|peaceful|lovely} shady corners{ for reading| with hammocks|}.",
    ),
    "bathrooms": (
        "The bathrooms have a {powerful|strong|great} rain shower{ with instant hot water|}.",
        "The bathrooms {have|came with} {lovely |}heated floors{ and thick towels|, which is a treat in winter}.",
    ),
    "front desk": (
        "The front desk checked us in {quickly|very quickly|in two minutes}{ after a long flight|}.",
        "The front desk {kindly |happily |}stored our luggage{ for free| all afternoon| until our train}.",
    ),
    "rooftop bar": (
        "The rooftop bar {serves|makes|has} {excellent|creative|delicious} cocktails{ until midnight|}.",
        "The rooftop bar has {great|wonderful|excellent} live music{ on weekends| most evenings|}.",
    ),
    "beach": (
        "The beach has {soft|fine|clean} white sand{ and is raked every morning| and plenty of shade|}.",
        "The beach has {calm|calm, clear|warm, calm} water{ for swimming| and good snorkelling|}.",
    ),
    "gym": (
        "The gym has {brand new|new|modern} equipment{ and plenty of free weights| and fresh towels|}.",
        "The gym is {conveniently |}open all night{, which is great for jet lag| and never gets busy}.",
    ),
    "restaurant": (
        "The restaurant {serves|has} {very |wonderfully |}fresh seafood{ from the local boats| every evening|}.",
        "The restaurant has {good|excellent|plenty of tasty} vegetarian dishes{ on every menu|}.",
    ),
    "wifi": (
        "The wifi {is|was} fast enough {for video calls|to stream films|for work}{ in the room|}.",
        "The wifi signal {is|was} strong {in every room|everywhere|even by the pool}.",
    ),
    "airport shuttle": (
        "The airport shuttle {always |}{ran|arrived|runs} {right |}on time{ in both directions|, even at dawn}.",
        "The airport shuttle is {completely |}free{ for guests| and runs every half hour| and easy to book}.",
    ),
}
COMPLAINT_DETAILS = {
    "staff": (
        "The staff ignored our {repeated |}requests{ for towels| all weekend| for a quieter room}.",
        "The staff {were|seemed} {far too|very|painfully} slow{ to help with anything| to answer the phone|}.",
    ),
    "breakfast": (
        "The breakfast {eggs were|dishes were|food was} cold{ by eight| every morning| and rubbery}.",
        "The breakfast {buffet |}ran out of {food|bread|coffee}{ long before closing| by nine|}.",
    ),
    "beds": (
        "The mattress sagged {badly |}in the middle{, so we barely slept| and hurt my back|}.",
        "The beds {were|are} {far |much |}too hard{ to sleep on| for us|}.",
    ),
    "pool": (
        "The pool {water |}was {far |much |}too cold{ to swim in| for the children|}.",
        "The pool was closed {for repairs |}{all week|for our whole stay|without any warning}.",
    ),
    "location": (
        "The location is {much |}too far from {the centre|the old town|any shops}{ to walk|}.",
        "The location felt unsafe {at night|after dark}{ because the streets are unlit|}.",
    ),
    "view": (
        "Our view was {just |only |}a brick wall{, not the sea that we paid for| and some bins|}.",
        "The view was {completely |partly |}blocked by {scaffolding|a building site|a crane}.",
    ),
    "spa": (
        "The spa was {always |}fully booked{ for days| all weekend|, so we never got in}.",
        "The spa {treatments |massages |prices }{are|were} {far |much |}too expensive{ for what you get|}.",
    ),
    "garden": (
        "The garden {is|was} {badly |completely |}overgrown{ with nettles| and full of litter|}.",
        "The garden {is|was} full of mosquitoes{ in the evening|, so we could not sit outside|}.",
    ),
    "bathrooms": (
        "The bathroom had {black |}mould {in the shower|on the ceiling|around the tub}.",
        "The bathroom had no hot water{ in the morning| for two days| after nine}.",
    ),
    "front desk": (
        "The front desk lost our {reservation|booking}{ and kept us waiting| and never apologised|}.",
        "The front desk had a {very |}long queue{ at check-in| every morning| and only one clerk}.",
    ),
    "rooftop bar": (
        "The rooftop bar {plays|played} loud music {until two|all night|long past midnight}.",
        "The rooftop bar {serves|served} {weak|watery|weak, watery} cocktails{ in plastic cups|}.",
    ),
    "beach": (
        "The beach was covered in {smelly |rotting |}seaweed{ every morning| all week|}.",
        "The beach {is|was} {far |much |}too crowded{ to find a chair| by ten|}.",
    ),
    "gym": (
        "The gym {has|had} {two |several |}broken treadmills{ and no weights| that nobody repairs|}.",
        "The gym {is|was} {far |much |}too hot{ to exercise in| and has no windows|}.",
    ),
    "restaurant": (
        "The restaurant {serves|served} {tiny|very small} portions{ of bland food| even for a main course|}.",
        "The restaurant kept us waiting {an hour|over an hour|ages} for {our food|a table|dinner}.",
    ),
    "wifi": (
        "The wifi kept dropping{ during calls| every few minutes| in our room}.",
        "The wifi {costs|cost} extra{ for each device| every day| and needs a new code daily}.",
    ),
    "airport shuttle": (
        "The airport shuttle {was|arrived} {an hour|forty minutes|very} late{, so we nearly missed our flight|}.",
        "The airport shuttle never {showed|turned} up{, so we had to take a taxi| for our early flight|}.",
    ),
}
